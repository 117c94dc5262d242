package credscmd

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/weftrm/weft/services/weft/internal/clusterdir"
)

// RepeatRotations is advice for whoever has restored a backup.
const RepeatRotations = "The keys are those of the backup, so repeat every `weft creds rotate` that was run after it."

func credsConfirmCommand(in inFolder) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "confirm [--same-keys | --new-keys]",
		Short: "Let users, nodes and auditors back in after a restore",
		Long: `After a restore into a new folder, only its own client.yaml works, because the backup cannot know who was revoked
later. Without a flag, confirm lists who is locked out.

First revoke anyone who has left since the backup, and repeat any weft creds set. Then let the rest back in.`,
		Example: "  weft creds confirm --dir /srv/weft",
		Args:    cobra.NoArgs,
	}
	same := cmd.Flags().Bool("same-keys", false, "accept their existing files; use it only if no key was added or rotated after the backup, since such keys would work and could not be revoked")
	fresh := cmd.Flags().Bool("new-keys", false, "permanently refuse all old keys, and print the new file to give each holder")
	cmd.MarkFlagsMutuallyExclusive("same-keys", "new-keys")
	cmd.RunE = in(func(cmd *cobra.Command, dir clusterdir.Dir, _ []string) error {
		if !*same && !*fresh {
			return listHeld(cmd, dir)
		}
		var held bool
		var renewed []clusterdir.Member
		return dir.Change(func(r *clusterdir.Roster) (err error) {
			held = r.Holding()
			if !held && *fresh {
				return errors.New("no credentials are held, so no keys were made; `weft creds list` shows everyone's file, and `weft creds rotate` replaces one")
			}
			renewed, err = dir.Confirm(r, *fresh)
			return err
		}, func(r *clusterdir.Roster) error {
			for _, m := range renewed {
				fmt.Fprintln(cmd.OutOrStdout(), dir.FileFor(m))
			}
			switch {
			case !held:
				fmt.Fprintln(cmd.ErrOrStderr(), "No credentials are held.")
			case *fresh:
				fmt.Fprintln(cmd.ErrOrStderr(), "Confirmed. Give each holder their new file. Whoever is in the folder's own client.yaml needs a new copy of theirs too.\n"+
					"The keys of the services, the authority and the routes are as in the backup, so repeat any later rotation of them.")
			default:
				fmt.Fprintln(cmd.ErrOrStderr(), "Confirmed. "+RepeatRotations)
			}
			err := pushAccounts(dir, r, "they may still be held", "let them in")
			if errors.Is(err, clusterdir.ErrUnreachable) { // as is usual before the first start
				fmt.Fprintf(cmd.ErrOrStderr(), "NATS does not answer. A server that starts from this folder lets them in. For any other, run: %s\n", CommandLine(dir, "sync"))
				return nil
			}
			return notPushed(dir, "the confirmation is saved", err)
		})
	})
	return cmd
}

func listHeld(cmd *cobra.Command, dir clusterdir.Dir) error {
	r, err := dir.Roster()
	if err != nil {
		return err
	}
	if !r.Holding() {
		fmt.Fprintln(cmd.ErrOrStderr(), "No credentials are held.")
		return nil
	}
	for _, m := range r.Members {
		if r.Held(m) {
			fmt.Fprintln(cmd.OutOrStdout(), describeMember(dir, r, m).Kind, m.Name)
		}
	}
	return fmt.Errorf(`these had credentials at the backup, and are still held.
1. Revoke whoever has left since, and repeat any change of admins and groups:
     %s
2. If nobody was added or given a new key after the backup, let the rest in with the files that they have:
     %s
   Otherwise, or if you are not sure, give them all new files:
     %s`, CommandLine(dir, "revoke", "user", "NAME"), CommandLine(dir, "confirm", "--same-keys"), CommandLine(dir, "confirm", "--new-keys"))
}
