package sbatch

import (
	"slices"
	"strings"
	"testing"
)

// directiveCases are as Slurm 22.05 reads them.
var directiveCases = map[string][]string{
	"#SBATCH\t-J\ta":                 {"-J", "a"},
	`#SBATCH -J "a b" # c`:           {"-J", "a b"},
	`#SBATCH -J 'a "b'`:              {"-J", `a "b`},
	`#SBATCH -J a#b -t 5`:            {"-J", "a"},
	`#SBATCH -J "a#b"`:               {"-J", "a#b"},
	`#SBATCH -J a\#b`:                {"-J", "a#b"},
	`#SBATCH -J a\\#b`:               {"-J", `a\`},
	`#SBATCH -J a\ b`:                {"-J", "a", "b"},
	`#SBATCH -J "a\"b"`:              {"-J", `a"b`},
	`#SBATCH -J a"b c"d`:             {"-J", "ab cd"},
	`#SBATCH -J a\`:                  {"-J", "a"},
	`#SBATCH -J "" -t 5`:             {"-J"},
	`#SBATCH -J $HOME`:               {"-J", "$HOME"},
	"#SBATCH-J a":                    {"-J", "a"},
	"#SBATCH -J\n#SBATCH a":          {"-J", "a"},
	"#SBATCH -J a\r#SBATCH -t 5":     {"-J", "a"},
	"\n  \n # c\n#SBATCH -J \xff\n":  {"-J", "\xff"},
	"#SLURM -J a":                    {"-J", "a"},
	" #SBATCH -J a":                  nil,
	"# SBATCH -J a\n##SBATCH -J b":   nil,
	"#sbatch -J a":                   nil,
	"true\n#SBATCH -J \"never ended": nil,
}

func TestDirectivesAreSplitAsInSlurm(t *testing.T) {
	for lines, want := range directiveCases {
		if got, err := readDirectives("#!/bin/sh\n" + lines); err != nil || !slices.Equal(got.args, want) {
			t.Errorf("%q gave %q, %v; want %q", lines, got.args, err, want)
		}
	}
	if _, err := readDirectives("#!/bin/sh\n#SBATCH -J \"a\n#SBATCH b\""); err == nil || !strings.HasPrefix(err.Error(), "line 2: Unmatched `\"`") {
		t.Errorf("an open quote gave %v", err)
	}
}

func FuzzDirectives(f *testing.F) {
	for lines := range directiveCases {
		f.Add(lines)
	}
	f.Add("#SBATCH -t 1-2:3:4 --mem=2G -N1-3 --gres=gpu:a:2,x -b now+1hour --signal=B:USR1@5 --export=ALL,A='b,c' -G a:1 -WQ")
	f.Fuzz(func(t *testing.T, lines string) {
		d, err := readDirectives(lines)
		if err != nil {
			return
		}
		// What was read can be written again, and what follows the first command changes nothing.
		quoted := "#SBATCH"
		for _, arg := range d.args {
			quoted += ` "` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(arg) + `"`
		}
		for _, same := range []string{quoted, lines + "\ntrue\n#SBATCH --hold '"} {
			if again, err := readDirectives(same); err != nil || !slices.Equal(again.args, d.args) {
				t.Errorf("%q gave %q, %v; want %q", same, again.args, err, d.args)
			}
		}
		if o := newOptions(); o.read(d, nil) == nil && (o.Job.TimeLimit < 0 || o.Memory < 0 || o.MaxNodes < o.MinNodes) {
			t.Errorf("%q gave %+v", d.args, o.Request)
		}
	})
}

func TestAScriptWithOnlyCarriageReturnsIsRefused(t *testing.T) {
	if err := checkScript("#!/bin/sh\r#SBATCH -t 5\rtrue\r"); err == nil || !strings.Contains(err.Error(), "line breaks") {
		t.Errorf("it gave %v", err)
	}
}
