//go:build lab

package lab

var comparisons = []comparison{
	// sbatch
	{name: "sbatch-says-its-id", script: `said=$(sbatch --wrap 'echo out; echo err >&2'); id=${said##* }; echo "$said" | anon; drain; cat slurm-$id.out`},
	{name: "sbatch-directives", script: `
		printf '#!/bin/sh\n# a comment\n\n#SBATCH -J first --mem=100 # why\n#SBATCH --cpus-per-task 2\n #SBATCH -J indented\n#sbatch -J lower\n' >s
		printf 'echo $SLURM_JOB_NAME $SLURM_MEM_PER_NODE $SLURM_CPUS_PER_TASK "$@"\n#SBATCH -J late\n' >>s
		job s a 'b  c'; job -J flag s; SBATCH_JOB_NAME=variable job s`},
	{name: "sbatch-tabs", script: `printf '#!/bin/sh\n#SBATCH\t-J\ttabbed\t\t-c\t2\t\necho $SLURM_JOB_NAME $SLURM_CPUS_PER_TASK\n' >s; job s`},
	{name: "sbatch-quotes", script: `
		for name in '"two words"' "'it is #1'" 'a"b c"d' 'a\#b' '"a '\''b'\''"' 'a#b' '$HOME'; do
			printf '#!/bin/sh\n#SBATCH --job-name=%s\necho "[$SLURM_JOB_NAME]"\n' "$name" >s; job s
		done`},
	{name: "sbatch-open-quote", script: `printf '#!/bin/sh\n#SBATCH -J "open\ntrue\n' >s; sbatch s`},
	{name: "sbatch-stray-word", script: `printf '#!/bin/sh\n#SBATCH -J two words\ntrue\n' >s; sbatch s`},
	{name: "sbatch-crlf", script: `printf '#!/bin/sh\r\n#SBATCH -J dos\r\ntrue\r\n' >s; sbatch s 2>&1`},
	{name: "sbatch-no-interpreter", script: `echo true | sbatch 2>&1`},
	{name: "sbatch-empty", script: `sbatch 2>&1 </dev/null`},
	{name: "sbatch-no-file", script: `sbatch missing`},
	{name: "sbatch-bad-options", script: `
		for options in --nonsense '-t soon' '--mem=lots' '-p nowhere' '--mem=1T' '-a 3-1' '-N 0' '--gres=gpu:1' '-C absent'; do
			sbatch $options --wrap true; echo "$options: $?"
		done`},
	{name: "sbatch-too-many-cpus", script: `sbatch -Q -c 99 --wrap true; echo $?`, onWeft: "1\n"},
	{name: "sbatch-unknown-dependency", script: `sbatch -Q -d afterok:999999 --wrap true; echo $?`, onWeft: "1\n"},
	{name: "sbatch-node-in-a-file-name", script: `submit -o %N --wrap true; drain; ls`, onWeft: "node0\n"},
	{name: "sbatch-wait", script: `sbatch -Q --wait --wrap 'exit 7'`},
	{name: "sbatch-variables", script: `job -J vars -n 2 -c 2 --mem-per-cpu=50 --wrap '
		for v in JOB_NAME JOB_ACCOUNT JOB_PARTITION JOB_NODELIST JOB_NUM_NODES NNODES NTASKS NPROCS CPUS_PER_TASK CPUS_ON_NODE JOB_CPUS_PER_NODE \
			TASKS_PER_NODE MEM_PER_CPU SUBMIT_DIR PROCID LOCALID NODEID CLUSTER_NAME JOB_USER; do echo $v=$(printenv SLURM_$v); done'`},
	{name: "sbatch-export", script: `export A=1 B=2; for e in ALL NONE A ALL,C=3 B=5; do job --export=$e --wrap 'echo $A,$B,$C'; done`},
	{name: "sbatch-files", script: `
		mkdir sub; echo input >sub/in; submit -J name -D sub -i in -o '%x.%u.%%' -e '%x.err' --wrap 'cat; pwd >&2'; drain; ls sub; cat sub/name.*
		echo old >out; job --open-mode=append --wrap 'echo new'`},
	{name: "sbatch-array", script: `
		submit -a 1-7:3%2 -o 'out-%3a' --wrap 'echo $SLURM_ARRAY_TASK_ID $SLURM_ARRAY_TASK_MIN $SLURM_ARRAY_TASK_MAX $SLURM_ARRAY_TASK_STEP $SLURM_ARRAY_TASK_COUNT'
		drain; grep . out-*; until [ "$(sacct -nXP -j $id -o state | grep -c COMPLETED)" = 3 ]; do sleep 0.2; done
		 sacct -nXP -j $id -o jobid,state | anon | sort`},
	{name: "sbatch-dependencies", script: `
		submit --wrap 'until [ -e go ]; do sleep 0.1; done; rm go; exit 1'; first=$id
		submit -d afterok:$first --wrap true; listed Dependency %r; await PENDING; touch go; await CANCELLED; sacct -P -j $id -o state,exitcode,reason,start,nodelist
		job -d afterany:$first --wrap 'echo ran'`},

	// srun
	{name: "srun-alone", script: `echo input | srun sh -c 'cat; echo $SLURM_JOB_NAME $SLURM_NTASKS $SLURM_PROCID $SLURM_STEP_ID; exit 5'`},
	{name: "srun-labels", script: `srun -l -n 3 sh -c 'echo $SLURM_PROCID of $SLURM_NTASKS' | sort`},
	{name: "srun-signalled", script: `srun sh -c 'kill -9 $$'`},
	{name: "srun-no-program", script: `srun ./missing`},
	{name: "srun-no-command", script: `srun`},
	{name: "srun-steps", script: `job -n 2 --wrap 'srun printenv SLURM_STEP_ID; srun -n 1 sh -c "exit 4" 2>/dev/null; echo $?; srun -n 9 true 2>/dev/null; echo $?'`},

	// scancel
	{name: "scancel-running", script: `submit --wrap 'exec sleep 600'; await RUNNING; scancel $id; await CANCELLED; drain; sacct -XP -j $id -o state,exitcode`},
	{name: "scancel-by-name", script: `
		submit -J spared -b now+1hour --wrap true; submit -J doomed -b now+1hour --wrap true; scancel -n doomed; await CANCELLED; squeue -ho %j`},
	{name: "scancel-tasks", script: `submit -a 1-6 -b now+1hour --wrap true; scancel ${id}_2 "${id}_[4-5]"; listed '1,3,6' %K; squeue -ho %i | anon`},
	{name: "scancel-signal", script: `
		submit -o out --wrap 'trap "echo got it; exit" USR1; touch up; while :; do sleep 0.1; done'
		until [ -e up ]; do sleep 0.1; done; scancel -b -s USR1 $id; await COMPLETED; cat out`},
	{name: "scancel-bad-ids", script: `for id in '' x 999999; do scancel $id; echo "$id: $?"; done`},

	// squeue
	{name: "squeue-empty", script: `squeue; squeue -l; squeue --start; squeue -h`},
	{name: "squeue-pending", script: `
		submit -J a-name-that-is-long -b now+1hour -t 2-0 -c 2 --mem 1500 --comment 'a comment' --wrap true; listed BeginTime %r
		{ squeue; squeue -l; squeue --start; } | anon
		squeue -o '%a|%b|%B|%C|%c|%D|%E|%e|%K|%k|%L|%l|%M|%m|%N|%o|%P|%q|%R|%r|%S|%T|%t|%u|%U|%V|%v|%Y|%Z'
		squeue -O 'name:5,state:.10,partition:|,username,timeused,reasonlist,numcpus,arraytaskid,statecompact,numtasks,cpus-per-task,restartcnt'`},
	{name: "squeue-reasons", script: `
		submit -J runs -c 3 --wrap 'exec sleep 600'; listed RUNNING
		submit -J after -d afterok:$id --wrap true; listed Dependency %r
		submit -J large -c 4 --wrap true; listed Resources %r
		submit -J behind -c 4 --wrap true; until squeue | grep -q Priority; do sleep 0.2; done
		squeue -o '%.8j %.2t %R'; squeue -h -S -j -o %j; squeue -h -t R -w node0 -O name,nodelist,tres-alloc:50; squeue -hn large,after -p x,regular,default -o %j`},
	{name: "squeue-arrays", script: `
		submit -a 1-9%2 --wrap 'exec sleep 600'; listed 'JobArrayTaskLimit None' %r; listed '1 2 3-9%2' %K; squeue -ho '%i %t %R' | anon | sort
		for indexes in 0-8:2 0-40:4 3 1,5-7; do submit -a $indexes -b now+1hour --wrap true; squeue -hj $id -o '%i %K' | anon; done
		squeue -hrj $id -o %K | sort`},
	{name: "squeue-ended", script: `
		submit --wrap 'exit 3'; await FAILED; drain; squeue -j $id; echo $?; squeue -t all -j $id -o '%T %t %r %R %N'; squeue -t f -hj $id -O exit_code`},
	{name: "squeue-errors", script: `
		for options in '-j 999999' '-j 999999,999998' '-j x' --nonsense; do squeue $options 2>&1; echo $?; done; squeue -t x 2>&1 | head -1`},

	// sacct
	{name: "sacct-ends", script: `
		for command in true 'exit 3' 'kill -9 $$'; do recorded "$command"; until [ "$(sacct -nP -j $id -o end | grep -c T)" = 2 ]; do sleep 0.2; done
			sacct -j $id | anon
		done`},
	{name: "sacct-fields", script: `
		recorded true -J a-name-that-is-long -t 10 -c 2 --mem 100 --comment hi; await COMPLETED
		fields=jobname%-5,account,partition,state,exitcode,reason,submit,start,end,timelimit,timelimitraw,nodelist,nnodes,ncpus,alloccpus,reqcpus,reqmem
		fields=$fields,user,uid,comment,alloctres,reqtres,ntasks,cluster,qos,allocnodes,reqnodes
		sacct -j $id -o $fields; sacct -j $id -P -o $fields,workdir; sacct -j $id -np --delimiter=, -o state,exit; sacct -j $id.batch -b | anon
		sacct -o elapsed,elapsedraw,cputime,cputimeraw,totalcpu,maxrss,jobidraw,workdir,priority | head -2`},
	{name: "sacct-pending", script: `
		submit -b now+1hour -t 2-0 --mem 1G --wrap true; await PENDING; sacct -P -j $id -o state,reason,start,end,elapsed,nodelist,timelimit,alloctres,reqtres`},
	{name: "sacct-choosing", script: `
		recorded false -J chosen; await FAILED; submit -J chosen --wrap 'exec sleep 600'; await RUNNING
		for options in '' '-s F' '-s R' '-s F -S now-1hour -E now' '-S 2001-01-01 -E 2001-01-02' '-u root -N node0' '-A other' '--clusters all'; do
			echo "$options:" $(sacct -nXP --name chosen -o state $options)
		done`},
	{name: "sacct-errors", script: `for options in '-j 999999' '-j x' '-o x' '-s x' '-S x' --nonsense; do sacct $options; echo $?; done`},

	// sinfo
	{name: "sinfo-idle", script: `sinfo; sinfo -l; sinfo -N; sinfo -Nl; sinfo -s; sinfo -R; sinfo -o %P; sinfo -p nowhere; sinfo -t down; sinfo -h -n node0 -t idle`},
	{name: "sinfo-busy", script: `
		submit -c 3 --mem 100 --wrap 'exec sleep 600'; listed RUNNING
		sinfo; sinfo -o '%P|%R|%a|%A|%c|%C|%D|%E|%F|%G|%l|%L|%m|%N|%s|%t|%T|%X|%Y|%Z|%z|%w|%d'; sinfo -O partition,nodelist:.12,cpusstate,allocmem,gresused
		submit --wrap 'exec sleep 600'; listed RUNNING; sinfo -ho '%t %T'`},

	// scontrol
	{name: "scontrol-job", script: `
		keys='JobName|Account|JobState|Reason|Dependency|Requeue|Restarts|ExitCode|TimeLimit|StartTime|EndTime|Partition|NodeList|BatchHost|NumCPUs|NumTasks|CPUs/Task'
		keys="$keys|TRES|MinMemoryNode|Command|WorkDir|Comment|StdErr|StdOut"
		printf '#!/bin/sh\nexec sleep 600\n' >s; submit -t 10 -o %x.out --comment hi s; listed RUNNING
		scontrol show job $id | tr ' ' '\n' | grep -E "^($keys)="; scontrol -o show jobid=$id | wc -l; scontrol show job 999999 2>&1`},
	{name: "scontrol-node", script: `
		scontrol show node node0 | tr ' ' '\n' | grep -E '^(NodeName|CPUAlloc|CPUTot|Gres|RealMemory|AllocMem|State|Partitions|CfgTRES|AllocTRES)='; scontrol show node x 2>&1`},
	{name: "scontrol-partition", script: `
		scontrol show partition | tr ' ' '\n' | grep -E '^(PartitionName|Default|DefaultTime|MaxTime|MaxNodes|Nodes|State|TotalCPUs|TotalNodes|TRES)='
		scontrol show partition x 2>&1`},
	{name: "scontrol-hosts", script: `
		scontrol show hostnames 'a[08-10,3],b,r[1-2]n[1-2]'; SLURM_NODELIST='c[1-2]' scontrol show hostname
		scontrol show hostlist a1,a2,b,a4,a09,a10; scontrol show hostlistsorted n10,n2,n1,n3`},
	{name: "scontrol-config", script: `scontrol show config | grep -E '^(Conf|ClusterName|MinJobAge)'; scontrol nonsense 2>&1`},
	{name: "scontrol-requeue", script: `
		submit -o out --open-mode=append --wrap 'echo start $SLURM_RESTART_COUNT; exec sleep 600'; until [ -s out ]; do sleep 0.1; done
		scontrol requeue $id; until sacct -nXPD -j $id -o state | grep REQUEUED; do sleep 0.2; done`},
}
