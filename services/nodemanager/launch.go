package nodemanager

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/weftrm/weft/internal/rpc"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/config"
	"github.com/weftrm/weft/services/internal/transport/bus"
	"github.com/weftrm/weft/services/nodemanager/internal/account"
	"github.com/weftrm/weft/services/nodemanager/internal/confine"
	"github.com/weftrm/weft/services/nodemanager/internal/devices"
	"github.com/weftrm/weft/services/nodemanager/internal/files"
	"github.com/weftrm/weft/services/nodemanager/internal/image"
	"github.com/weftrm/weft/services/nodemanager/internal/keeper"
	"github.com/weftrm/weft/services/nodemanager/internal/mounts"
	"github.com/weftrm/weft/services/nodemanager/internal/proc"
	"github.com/weftrm/weft/services/nodemanager/internal/results"
	"github.com/weftrm/weft/services/nodemanager/internal/store"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/launch"
	"github.com/weftrm/weft/shared/resource"
)

// nodeFault is a failure to start that nothing in a launch can cause. A few take the node out of scheduling.
type nodeFault struct{ error }

// launcher turns an order into what a keeper can run: account, folder, files, credentials and command.
type launcher struct {
	cfg      config.Config
	link     *rpc.Conn
	store    *store.Store
	cache    *files.Cache
	accounts *account.Chooser
	gpus     *devices.Pool
	driver   []string // the folders of the GPU driver's libraries, if the system would not find them
	binary   string   // this program, where containers can reach it
	mounts   bool     // containers get mount namespaces
}

func (l *launcher) prepare(ctx context.Context, s *slot, folder *store.Folder, order *weftv1.Start, network store.Network) (spec keeper.Spec, err error) {
	launch, size := order.GetLaunch(), resource.FromProto(order.GetResources())
	spec = keeper.Spec{
		HoldSlot: order.GetSuccessorGroup() != 0, Limits: l.limits(size), LogLimit: l.cfg.Node.LogLimit.Bytes(),
		Timeout: time.Duration(launch.GetTimeoutMs()) * time.Millisecond, Grace: l.cfg.Node.KillGrace,
		Start: store.Start{Outputs: launch.GetOutputs(), Network: network}, Attached: launch.GetAttached(),
	}
	who, err := l.accounts.For(ctx, ids.User(order.GetUser()))
	if err != nil {
		return spec, err
	}
	if err := l.makeWork(s, folder, order, who); err != nil {
		return spec, nodeFault{fmt.Errorf("make its folder: %w", err)}
	}
	spec.Folder = *folder
	if launch.GetRequeue() {
		spec.RequeueFile = requeueFile(folder)
	}
	if launch.GetAppFolder() {
		if err := l.store.MakeAppDir(folder.ID.App(), who); err != nil {
			return spec, nodeFault{fmt.Errorf("make its application's folder: %w", err)}
		}
	}
	if err := l.installFiles(ctx, folder, order, who); err != nil {
		return spec, err
	}
	if order.GetMaster() {
		if err := l.writeCredentials(ctx, folder, who); err != nil {
			return spec, fmt.Errorf("get its credentials: %w", err)
		}
	}
	spec.Start.Account = who
	if spec.Start.GPUIDs, err = l.gpus.Acquire(ctx, folder.ID, int(size.Others[resource.GPU])); err != nil {
		return spec, err
	}
	args := launch.GetCommand()
	if launch.GetNodeBinary() {
		args = append([]string{l.binary}, args...)
	}
	env := l.environment(folder, order, spec.Start)
	l.setNetworkEnv(ctx, env, order, network)
	switch {
	case len(args) == 0:
		err = errors.New("its launch has no command")
	case launch.GetImage() != "":
		spec.Start.Docker = image.Name(folder.ID, folder.Work())
		spec.Image, err = l.inImage(ctx, folder, order, spec.Start, args, env)
	default:
		addLibraries(env, l.driver)
		spec.Denied = l.gpus.Denied(spec.Start.GPUIDs)
		spec.Command, err = l.onNode(s, folder, who, workingDir(folder, launch), args, env)
		spec.Command.Mounts.Share(network.SharedMemory)
	}
	return spec, cmp.Or(err, ctx.Err())
}

func (l *launcher) installFiles(ctx context.Context, folder *store.Folder, order *weftv1.Start, who account.Account) error {
	var wanted []launch.File
	for _, file := range order.GetLaunch().GetFiles() {
		wanted = append(wanted, launch.FileFromProto(file))
	}
	if len(wanted) == 0 {
		return nil
	}
	err := l.cache.Install(ctx, files.Target{Container: folder.ID, User: ids.User(order.GetUser()), Account: who, Dir: folder.Work()}, wanted)
	if err != nil || len(order.GetLaunch().GetOutputs()) == 0 {
		return err
	}
	if err := results.RecordInputs(folder, who); err != nil {
		return fmt.Errorf("list its files: %w", err)
	}
	return nil
}

func (l *launcher) limits(size resource.Size) confine.Limits {
	if l.cfg.Node.Limits == config.LimitsOff {
		return confine.Limits{}
	}
	return confine.Limits{Memory: size.Memory, Cores: size.VCores, Processes: l.cfg.Node.Processes}
}

func requeueFile(folder *store.Folder) string { return filepath.Join(folder.Work(), ".weft-requeue") }

func workingDir(folder *store.Folder, launch *weftv1.Launch) string {
	return cmp.Or(launch.GetCwd(), folder.Work())
}

func (l *launcher) onNode(s *slot, folder *store.Folder, who account.Account, dir string, args []string, own map[string]string) (c proc.Command, err error) {
	if s.tmpdir == "" {
		if s.plan, s.tmpdir, err = l.isolate(folder, who, dir, own["TMPDIR"]); err != nil {
			return c, nodeFault{fmt.Errorf("make its temporary folder: %w", err)}
		}
	}
	env := map[string]string{"PATH": os.Getenv("PATH"), "TMPDIR": s.tmpdir}
	maps.Copy(env, own)
	c = proc.Command{Args: args, Dir: dir, As: who.Credential(), Mounts: s.plan}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		c.Env = append(c.Env, name+"="+env[name])
	}
	err = who.DoBriefly(func() error {
		if c.Path, err = proc.Find(args[0], env["PATH"], c.Dir); err != nil {
			return err
		}
		return c.CheckVisible()
	})
	return c, err
}

func (l *launcher) inImage(ctx context.Context, folder *store.Folder, order *weftv1.Start, start store.Start, args []string, env map[string]string) (*image.Task, error) {
	if !l.cfg.Node.Images {
		return nil, errors.New("this node does not run images; its setting node.images is off")
	}
	engine, err := image.Describe(ctx)
	if err != nil {
		return nil, fmt.Errorf("the node's Docker does not answer: %w", err)
	}
	launch, who := order.GetLaunch(), start.Account
	if err := folder.MakeTemp(who); err != nil {
		return nil, nodeFault{fmt.Errorf("make its temporary folder: %w", err)}
	}
	task := &image.Task{
		Engine: engine, Image: launch.GetImage(), Args: args, Env: env,
		Work: folder.Work(), Dir: workingDir(folder, launch), Temp: folder.Temp(),
		UID: who.UID, GID: who.GID, Groups: who.Groups, GPUs: start.GPUIDs,
	}
	if launch.GetNodeBinary() {
		task.ReadOnly = append(task.ReadOnly, l.binary)
	}
	if order.GetMaster() {
		task.ReadOnly = append(task.ReadOnly, folder.Credentials())
		if l.hasCA() {
			task.ReadOnly = append(task.ReadOnly, folder.CA())
		}
	}
	return task, cmp.Or(task.Check(), task.MakeMountPoints())
}

// environment lacks the node's PATH, which would mean nothing in an image.
func (l *launcher) environment(folder *store.Folder, order *weftv1.Start, start store.Start) map[string]string {
	launch, size := order.GetLaunch(), resource.FromProto(order.GetResources())
	threads := max(1, (size.VCores+resource.Core-1)/resource.Core)
	env := map[string]string{
		"HOME": folder.Work(), "USER": start.Account.Name, "LANG": "C.UTF-8",
		"OMP_NUM_THREADS": strconv.FormatInt(int64(threads), 10),
	}
	if launch.GetImage() != "" {
		env["TMPDIR"] = mounts.Tmp
	}
	if home := os.Getenv("HADOOP_HOME"); home != "" && l.cfg.Yarn.Host != "" && launch.GetNodeBinary() && launch.GetImage() == "" {
		env["HADOOP_HOME"] = home // for the launcher of YARN's containers
	}
	maps.Copy(env, launch.GetEnv())
	env["PWD"] = workingDir(folder, launch)
	if limit := launch.GetTimeoutMs(); limit > 0 {
		env["WEFT_DEADLINE"] = strconv.FormatInt(time.Now().UnixMilli()+limit, 10)
	}
	if launch.GetRequeue() {
		env["WEFT_REQUEUE_FILE"], env["WEFT_RESTART_COUNT"] = requeueFile(folder), strconv.Itoa(int(order.GetRestarts()))
	}
	env["WEFT_VCORES"] = size.VCores.String()
	env["WEFT_MEMORY_MIB"] = strconv.FormatInt(int64(size.Memory/resource.MiB), 10)
	env["WEFT_APP_ID"] = folder.ID.App().String()
	env["WEFT_CONTAINER_ID"] = folder.ID.String()
	env["WEFT_NODE"] = string(l.cfg.Node.Name)
	env["WEFT_ASK_ID"] = strconv.FormatInt(order.GetAskId(), 10)
	env["WEFT_ASK_INDEX"] = strconv.Itoa(int(order.GetAskIndex()))
	env[keeper.DirVariable] = folder.Work()
	if launch.GetAppFolder() {
		env["WEFT_APP_DIR"] = l.store.AppDir(folder.ID.App())
	}
	l.setGPUEnv(env, start.GPUIDs)
	if order.GetMaster() {
		attempt := folder.ID.Attempt.String()
		env["WEFT_ATTEMPT_ID"] = attempt
		env["NATS_URL"] = l.cfg.URL
		env["NATS_CREDS"] = folder.Credentials()
		env["NATS_CA"] = ""
		if l.hasCA() {
			env["NATS_CA"] = folder.CA()
		}
		env["NATS_INBOX_PREFIX"] = bus.Master.Inbox(attempt)
	}
	return env
}
