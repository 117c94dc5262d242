package credscmd

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/weftrm/weft/services/weft/internal/cli"
	"github.com/weftrm/weft/services/weft/internal/clusterdir"
)

// rotation is one run of `weft creds rotate`.
type rotation struct {
	cmd   *cobra.Command
	dir   clusterdir.Dir
	args  []string
	step  clusterdir.Step
	force bool
}

func credsRotateCommand(in inFolder) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rotate user|node|auditor NAME... | services | authority | routes",
		Short: "Replace keys while the cluster runs",
		Long: `Create new keys, which work alongside the old ones, and print which files to hand out. Then run it again with
--finish. Roles, groups and running work are not affected, and each step is safe to repeat.

  services   all the services' keys but web's certificate; also updates their rights
  authority  the certificate authority, and the servers' and web's certificates
  routes     the password between NATS servers; one step, then restart them together`,
		Example: `  weft creds rotate user ann --dir /srv/weft
  weft creds rotate user ann --finish --dir /srv/weft`,
		Args: cobra.MinimumNArgs(1),
	}
	steps := map[clusterdir.Step]*bool{
		clusterdir.Switch: cmd.Flags().Bool("switch", false, "for authority, before --finish: issue the servers' new certificates"),
		clusterdir.Finish: cmd.Flags().Bool("finish", false, "permanently refuse the old keys, unless someone connected still uses them"),
		clusterdir.AtOnce: cmd.Flags().Bool("now", false, "for a stolen key: refuse the old keys at once, which locks holders out until they have the new file"),
	}
	force := cmd.Flags().Bool("force", false, "with --switch or --finish, go ahead even if that disconnects someone")
	cmd.MarkFlagsMutuallyExclusive("switch", "finish", "now")
	cmd.RunE = in(func(cmd *cobra.Command, dir clusterdir.Dir, args []string) error {
		r := rotation{cmd: cmd, dir: dir, args: args, force: *force}
		for step, chosen := range steps {
			if *chosen {
				r.step = step
			}
		}
		err := r.run()
		if waiting, ok := errors.AsType[*clusterdir.NotReadyError](err); ok {
			return fmt.Errorf("nothing was changed, since this would cut somebody off:\n%w\nHand out the new files, and run this again. To go on all the same, add --force", waiting)
		} else if errors.Is(err, clusterdir.ErrNoRotation) {
			return fmt.Errorf("%w; start one with: %s", err, r.line())
		}
		return err
	})
	return cmd
}

func (o rotation) run() error {
	what := o.args[0]
	whole := map[string]func() error{"services": o.services, "authority": o.authority, "routes": o.routes}[what]
	switch {
	case whole == nil && !slices.Contains([]string{"user", adminKind, "node", "auditor"}, what):
		return cli.Usagef("%.80q is not one of user, node, auditor, services, authority and routes", what)
	case o.step == clusterdir.Switch && what != "authority":
		return cli.Usagef("only the authority takes --switch")
	case o.force && o.step != clusterdir.Switch && o.step != clusterdir.Finish:
		return cli.Usagef("--force goes with --switch or --finish")
	case whole != nil && len(o.args) > 1:
		return cli.Usagef("%s takes no name", what)
	case whole != nil:
		return whole()
	case len(o.args) == 1:
		return cli.Usagef("say which %s; `weft creds list` shows who there is", what)
	}
	return o.members()
}

// line returns this command with other flags.
func (o rotation) line(flags ...string) string {
	return CommandLine(o.dir, slices.Concat([]string{"rotate"}, o.args, flags)...)
}

func (o rotation) say(format string, args ...any) {
	fmt.Fprintf(o.cmd.ErrOrStderr(), format+"\n", args...)
}

// refuseOldKeys has the servers refuse the old keys. It does so even if nothing has changed, since the last try may have been cut short.
func (o rotation) refuseOldKeys(r *clusterdir.Roster, changed bool) error {
	if err := pushAccounts(o.dir, r, "the old keys may still work", "refuse the old keys"); err != nil {
		return notPushed(o.dir, "the change is saved", err)
	}
	if changed {
		o.say("Every server refuses the old keys, and has cut their connections.")
	} else {
		o.say("No rotation is under way, and every server refuses the keys that earlier ones retired. To start one: %s", o.line())
	}
	return nil
}

func (o rotation) members() error {
	kind, names, err := parseHolders(o.args)
	if err != nil {
		return err
	}
	var changed bool
	return o.dir.Change(func(r *clusterdir.Roster) (err error) {
		changed, err = o.dir.RotateMembers(o.cmd.Context(), r, kind, names, o.step, o.force)
		return err
	}, func(r *clusterdir.Roster) error {
		if o.step == clusterdir.Finish {
			return o.refuseOldKeys(r, changed)
		}
		for _, name := range names {
			fmt.Fprintln(o.cmd.OutOrStdout(), o.dir.FileFor(clusterdir.Member{Kind: kind, Name: name}))
		}
		handOut := map[clusterdir.Kind]string{
			clusterdir.User:    "Give each user their file. For a user of the Hadoop gateway, copy their file in credentials/users to it too.",
			clusterdir.Node:    "Copy each file over the one on its node, and keep any settings that you added there. No restart is needed.",
			clusterdir.Auditor: "Give each auditor their file.",
		}[kind]
		if o.step == clusterdir.Start {
			o.say("The new keys work, and so do the old ones.\n1. %s\n2. Then refuse the old keys: %s", handOut, o.line("--finish"))
			return nil
		}
		o.say("%s", handOut)
		if kind == clusterdir.Node {
			o.say("A node that lacks its file for node_expiry is lost, and its tasks run elsewhere.")
		}
		return o.refuseOldKeys(r, changed)
	})
}

func (o rotation) services() error {
	var changed bool
	return o.dir.Change(func(r *clusterdir.Roster) (err error) {
		changed, err = o.dir.RotateServices(o.cmd.Context(), r, o.step, o.force)
		return err
	}, func(r *clusterdir.Roster) error {
		if o.step == clusterdir.Finish {
			return o.refuseOldKeys(r, changed)
		}
		fmt.Fprintln(o.cmd.OutOrStdout(), o.dir.Credentials().Services())
		const handOut = "Copy each service's folder in there over its copies, unless the service runs from this one. No restart is needed."
		if o.step == clusterdir.AtOnce {
			o.say("%s\nUntil then the cluster waits, and containers run on. Users need new links from `weft ui`, and unmanaged masters are cut off.", handOut)
			return o.refuseOldKeys(r, changed)
		}
		if err := pushAccounts(o.dir, r, "the new keys may not work", "take the new keys"); err != nil {
			return notPushed(o.dir, "the new keys are made", err)
		}
		o.say("The new keys work, and so do the old ones.\n1. %s\n2. Then refuse the old keys, and the tokens that `weft ui` made with them: %s", handOut, o.line("--finish"))
		return nil
	})
}

func (o rotation) authority() error {
	const everyone = `Copy these over their old copies:
     ca.pem, to every service and auditor, and into every server's folder
     machines/NAME.yaml, to each node
     clients/USER.yaml, to each user`
	const certificates = "Copy cert.pem and key.pem from each server's folder to that server, and web's, if it has them, to web."
	var changed bool
	return o.dir.Change(func(r *clusterdir.Roster) (err error) {
		changed, err = o.dir.RotateAuthority(o.cmd.Context(), r, o.step, o.force)
		return err
	}, func(r *clusterdir.Roster) error {
		restart := "" // one server has no use for ca.pem
		if r.Servers > 1 {
			restart = "\n   Restart the servers one at a time, each once the last is ready."
		}
		switch {
		case o.step == clusterdir.AtOnce:
			o.say("The files in %s have a new authority, and no longer the old one.\n"+
				"1. Stop every server. Containers run on, and nothing expires meanwhile.\n2. %s\n3. %s\n4. Start the servers, and restart web.", o.dir, everyone, certificates)
		case r.Authority == nil && !changed:
			o.say("No rotation is under way. The files in %s have one authority; hand them out if the last rotation was cut short. To start one: %s", o.dir, o.line())
		case r.Authority == nil:
			o.say("The files in %s now have only the new authority. Whoever keeps an older file still trusts the old one.\n1. %s%s", o.dir, everyone, restart)
		case r.Authority.Switched:
			o.say("The folders in %s have certificates from the new authority.\n1. %s\n"+
				"2. Restart the servers one at a time, each once the last is ready, and then web.\n3. Then drop the old authority: %s", o.dir, certificates, o.line("--finish"))
		default:
			o.say("The files in %s now have both the old authority and a new one.\n1. %s%s\n2. Then make the new certificates: %s", o.dir, everyone, restart, o.line("--switch"))
		}
		return nil
	})
}

func (o rotation) routes() error {
	if o.step == clusterdir.Finish {
		return cli.Usagef("the routes' password is replaced in one step, so it takes no --finish")
	}
	var paths []string
	return o.dir.Change(func(r *clusterdir.Roster) (err error) {
		paths, err = o.dir.RotateRoutes(r)
		return err
	}, func(*clusterdir.Roster) error {
		for _, path := range paths {
			fmt.Fprintln(o.cmd.OutOrStdout(), path)
		}
		o.say("1. Copy each file to its server, and keep any settings that you changed there.\n" +
			"2. Stop every server, and then start them all: those with different passwords cannot meet. Containers run on, and nothing expires meanwhile.")
		return nil
	})
}
