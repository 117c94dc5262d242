package credscmd

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weftrm/weft/services/internal/store/roles"
	"github.com/weftrm/weft/services/weft/internal/cli"
	"github.com/weftrm/weft/services/weft/internal/clusterdir"
	"github.com/weftrm/weft/shared/ids"
)

const kindsUsage = "user|admin|auditor|node NAME..."

func parseHolders(args []string) (kind clusterdir.Kind, names []string, err error) {
	kind = clusterdir.Kind(args[0])
	switch kind {
	case adminKind:
		kind = clusterdir.User
	case clusterdir.User, clusterdir.Auditor, clusterdir.Node:
	default:
		return "", nil, cli.Usagef("%.80q is not one of user, admin, auditor and node", args[0])
	}
	names, err = cli.DistinctNames[string](args[0], args[1:])
	return kind, names, err
}

// parseGroups takes a group as a queue file writes it, too.
func parseGroups(typed []string) ([]string, error) {
	for i, group := range typed {
		typed[i] = strings.TrimPrefix(strings.TrimSpace(group), "@")
	}
	return cli.DistinctNames[string]("--groups", typed)
}

func credsAddCommand(in inFolder) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "add " + kindsUsage,
		Short: "Create credentials, and print the file to give each holder",
		Long: `Create credentials, which work at once, and print the file to give each holder. Users and nodes pass theirs to
--config, and auditors to nats --creds.

To reuse a revoked user's name, give --keep-data or --delete-data.`,
		Example: `  weft creds add user ann bo --groups data --dir /srv/weft
  scp "$(weft creds add node c --dir /srv/weft)" c:/etc/weft/node.yaml`,
		Args: cobra.MinimumNArgs(2),
	}
	groups := cmd.Flags().StringSlice("groups", nil, "put the users in `GROUPS`, which a queue file names as @GROUP")
	keep := cmd.Flags().Bool("keep-data", false, "give the new user the revoked user's uploads, results, output and quota")
	erase := cmd.Flags().Bool("delete-data", false, "delete the revoked user's data; the cluster must be running")
	cmd.MarkFlagsMutuallyExclusive("keep-data", "delete-data")
	cmd.RunE = in(func(cmd *cobra.Command, dir clusterdir.Dir, args []string) error {
		kind, names, err := parseHolders(args)
		if err != nil {
			return err
		}
		role := roles.Role{Admin: args[0] == adminKind}
		if role.Groups, err = parseGroups(*groups); err != nil {
			return err
		}
		if kind != clusterdir.User && !role.Plain() {
			return cli.Usagef("only users and admins have --groups")
		}
		if kind != clusterdir.User && (*keep || *erase) {
			return cli.Usagef("only users and admins have data to keep or delete")
		}
		var reused []string
		return dir.Change(func(r *clusterdir.Roster) error {
			reused = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return kind != clusterdir.User || !r.Former(name) })
			if len(reused) > 0 && !*keep && !*erase {
				return fmt.Errorf("the user %q was revoked, and the name may still have uploads, results and output; "+
					"add --keep-data to give them to the new holder, or --delete-data to delete them", reused[0])
			}
			if *erase {
				if err := eraseAll(cmd, dir, r, names, reused); err != nil {
					return err
				}
			}
			return r.Add(kind, names, role)
		}, func(r *clusterdir.Roster) error {
			for _, name := range names {
				fmt.Fprintln(cmd.OutOrStdout(), dir.FileFor(clusterdir.Member{Kind: kind, Name: name}))
			}
			switch {
			case len(reused) > 0:
				return notPushed(dir, "the credentials are made, though the name may still count as revoked", pushRoles(cmd, dir, r))
			case !role.Plain():
				return notPushed(dir, "the credentials are made, and work as a plain user's", pushRoles(cmd, dir, r))
			// Servers know credentials by their signature, so these work whether or not the cluster hears of them.
			case kind == clusterdir.User && dir.PushCount(cmd.Context(), r) != nil:
				fmt.Fprintf(cmd.ErrOrStderr(), "The credentials work. The cluster could not be told how many users share its storage: a clientapi that "+
					"runs from this folder will know, or else run %s\n", CommandLine(dir, "sync"))
			}
			return nil
		})
	})
	return cmd
}

// eraseAll deletes the data of the names that are used again, unless some of those to be added cannot be.
func eraseAll(cmd *cobra.Command, dir clusterdir.Dir, r *clusterdir.Roster, names, reused []string) error {
	err := r.CheckFree(clusterdir.User, names)
	for i := 0; err == nil && i < len(reused); i++ {
		err = dir.Erase(cmd.Context(), r, ids.User(reused[i]))
	}
	return err
}

func credsSetCommand(in inFolder) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "set USER",
		Short:   "Change a user's groups or admin rights",
		Example: "  weft creds set ann --groups data,ops --dir /srv/weft",
		Args:    cobra.ExactArgs(1),
	}
	admin := cmd.Flags().Bool("admin", false, "make the user an admin; --admin=false undoes it")
	typed := cmd.Flags().StringSlice("groups", nil, "replace the user's groups with `GROUPS`, or '' for none")
	cmd.MarkFlagsOneRequired("admin", "groups")
	cmd.RunE = in(func(cmd *cobra.Command, dir clusterdir.Dir, args []string) error {
		groups, err := parseGroups(*typed)
		if err != nil {
			return err
		}
		user := ids.User(strings.TrimSpace(args[0]))
		return dir.Change(func(r *clusterdir.Roster) error {
			role := r.Roles.Users[user]
			if cmd.Flags().Changed("admin") {
				role.Admin = *admin
			}
			if cmd.Flags().Changed("groups") {
				role.Groups = groups
			}
			return r.SetRole(user, role)
		}, func(r *clusterdir.Roster) error { return notPushed(dir, "the change is saved", pushRoles(cmd, dir, r)) })
	})
	return cmd
}

func credsRevokeCommand(in inFolder) *cobra.Command {
	return &cobra.Command{
		Use:   "revoke " + kindsUsage,
		Short: "Revoke credentials, and disconnect their holders",
		Long: `Permanently revoke credentials, and disconnect their holders. A user's applications are killed and listed, but their
stored files stay. A node counts as lost after node_expiry. To replace a key and keep the work running, use weft
creds rotate.`,
		Example: "  weft creds revoke user ann --dir /srv/weft",
		Args:    cobra.MinimumNArgs(2),
		RunE: in(func(cmd *cobra.Command, dir clusterdir.Dir, args []string) error {
			kind, names, err := parseHolders(args)
			if err != nil {
				return err
			}
			return dir.Change(func(r *clusterdir.Roster) error { return r.Revoke(kind, names) }, func(r *clusterdir.Roster) error {
				err := pushRevocations(cmd, dir, r)
				if kind == clusterdir.User {
					err = errors.Join(err, endApps(cmd, dir, r, names))
				}
				return notPushed(dir, "the revocation is saved", err)
			})
		}),
	}
}

// endApps tells the cluster who is revoked, and prints the applications that it ends for that.
func endApps(cmd *cobra.Command, dir clusterdir.Dir, r *clusterdir.Roster, names []string) error {
	if err := pushRoles(cmd, dir, r); err != nil {
		return fmt.Errorf("%w\nthe user's applications run until it has been told", err)
	}
	apps, err := dir.EndApps(cmd.Context(), r, names)
	if err != nil {
		return fmt.Errorf("the user's applications will be killed once clientapi and the scheduler run, and this command then says which: %w", err)
	}
	counts := map[ids.User]int{}
	for _, app := range apps {
		fmt.Fprintln(cmd.OutOrStdout(), app.ID)
		counts[app.User]++
	}
	for _, name := range names {
		fmt.Fprintf(cmd.ErrOrStderr(), "Applications of %s that were killed: %d.\n", name, counts[ids.User(name)])
	}
	return nil
}

func credsSyncCommand(in inFolder) *cobra.Command {
	return &cobra.Command{
		Use:   "sync",
		Short: "Send the running cluster any changes that it missed",
		Long: `Send the running cluster any changes to keys, users and groups that it missed. Also rewrite users' and nodes' files,
after a change of url or ca in cluster.yaml.`,
		Example: "  weft creds sync --dir /srv/weft",
		Args:    cobra.NoArgs,
		RunE: in(func(cmd *cobra.Command, dir clusterdir.Dir, _ []string) error {
			return dir.Change(func(*clusterdir.Roster) error { return nil }, func(r *clusterdir.Roster) error {
				return notPushed(dir, "the files are up to date", errors.Join(pushRevocations(cmd, dir, r), pushRoles(cmd, dir, r)))
			})
		}),
	}
}

func pushRevocations(cmd *cobra.Command, dir clusterdir.Dir, r *clusterdir.Roster) error {
	if err := pushAccounts(dir, r, "revoked credentials may still work", "refuse revoked credentials"); err != nil {
		return err
	}
	fmt.Fprintln(cmd.ErrOrStderr(), "Every server refuses the revoked credentials, and has cut their connections.")
	return nil
}

// pushAccounts takes what is so if no server hears, and what a server does that has heard.
func pushAccounts(dir clusterdir.Dir, r *clusterdir.Roster, untold, told string) error {
	servers, err := dir.PushAccounts(r)
	switch {
	case err != nil:
		return fmt.Errorf("%s, since NATS was not told: %w", untold, err)
	case servers < r.Servers:
		return fmt.Errorf("only %d of %d servers confirmed that they %s; the others will within seconds of meeting these", servers, r.Servers, told)
	}
	return nil
}

func pushRoles(cmd *cobra.Command, dir clusterdir.Dir, r *clusterdir.Roster) error {
	if err := dir.PushRoles(cmd.Context(), r); err != nil {
		return fmt.Errorf("the cluster's admins and groups may be as they were: %w", err)
	}
	return nil
}

// notPushed says what did happen beside what did not, and how to finish.
func notPushed(dir clusterdir.Dir, done string, err error) error {
	if err == nil {
		return nil
	}
	if errors.Is(err, clusterdir.ErrBehind) || errors.Is(err, clusterdir.ErrNotRestored) {
		return fmt.Errorf("%s, but:\n%w", done, err)
	}
	return fmt.Errorf("%s, but:\n%w\nA server that starts from this folder, or a clientapi that runs from it, has the change. For the rest, once NATS is back: weft creds sync --dir %s",
		done, err, cli.ShellWord(string(dir)))
}
