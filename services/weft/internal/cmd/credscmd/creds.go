// Package credscmd has `weft creds`, which works on a cluster's folder.
package credscmd

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weftrm/weft/services/weft/internal/cli"
	"github.com/weftrm/weft/services/weft/internal/clusterdir"
	"github.com/weftrm/weft/shared/ids"
)

// adminKind is how the command line says "a user who is an admin".
const adminKind = "admin"

// inFolder makes a command's RunE out of work on the folder that --dir names.
type inFolder func(work func(cmd *cobra.Command, dir clusterdir.Dir, args []string) error) func(*cobra.Command, []string) error

// Command returns `weft creds`.
func Command(configPath *string) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "creds",
		Short: "Manage the credentials of users, admins, auditors and nodes",
		Long: `Manage credentials. These commands need the cluster's folder, which weft init or weft dev made, and they tell the
running cluster of each change. Only new certificates and a new routes password need a restart.`,
		Example: "  weft creds add user ann --dir /srv/weft",
	}
	flag := cmd.PersistentFlags().String("dir", "", cli.FolderUsage)
	in := func(work func(*cobra.Command, clusterdir.Dir, []string) error) func(*cobra.Command, []string) error {
		return func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("dir") && *flag == "" {
				return cli.Usagef("--dir is empty")
			} else if *flag != "" && *configPath != "" {
				return cli.Usagef("give the cluster's folder with --dir or with --config, not both")
			}
			dir, err := cli.FindFolder(*flag, *configPath)
			if err != nil {
				return err
			}
			return work(cmd, clusterdir.Dir(dir), args)
		}
	}
	cmd.AddCommand(credsAddCommand(in), credsSetCommand(in), credsRevokeCommand(in), credsRotateCommand(in), credsConfirmCommand(in),
		credsSyncCommand(in), credsListCommand(in), credsRenewCommand(in))
	return cmd
}

// holder is a row of `weft creds list`.
type holder struct {
	Kind      string     `json:"kind"`
	Name      string     `json:"name"`
	Groups    []string   `json:"groups"`
	File      string     `json:"file"`
	Key       string     `json:"key"`
	AddedAt   time.Time  `json:"added_at"`
	RevokedAt *time.Time `json:"revoked_at"`
	Rotating  bool       `json:"rotating"` // an old key works too
	Held      bool       `json:"held"`     // since a restore
}

func credsListCommand(in inFolder) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List who has credentials, and the file to give each",
		Example: "  weft creds list --dir /srv/weft",
		Args:    cobra.NoArgs,
	}
	revoked := cmd.Flags().Bool("revoked", false, "list revoked credentials instead")
	format := cli.FormatFlag(cmd)
	cmd.RunE = in(func(cmd *cobra.Command, dir clusterdir.Dir, _ []string) error {
		roster, err := dir.Roster()
		if err != nil {
			return err
		}
		defer remind(cmd, dir, roster)
		members := roster.Members
		if *revoked {
			members = roster.Revoked
		}
		holders := make([]holder, len(members))
		for i, m := range members {
			holders[i] = describeMember(dir, roster, m)
		}
		slices.SortStableFunc(holders, func(a, b holder) int { return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name)) })
		return format.Print(holders, func(t *cli.Table) {
			if *revoked {
				t.Row("KIND", "NAME", "ADDED", "REVOKED")
			} else {
				t.Row("KIND", "NAME", "GROUPS", "ADDED", "FILE")
			}
			for _, h := range holders {
				if *revoked {
					t.Row(h.Kind, h.Name, h.AddedAt, *h.RevokedAt)
				} else {
					t.Row(h.Kind, h.Name, strings.Join(h.Groups, ","), h.AddedAt, h.File)
				}
			}
		})
	})
	return cmd
}

// remind says what has been started in the folder, and not finished.
func remind(cmd *cobra.Command, dir clusterdir.Dir, r *clusterdir.Roster) {
	unfinished := func(what string, words ...string) {
		fmt.Fprintf(cmd.ErrOrStderr(), "%s. To see how to go on: %s\n", what, CommandLine(dir, words...))
	}
	for _, m := range r.Members {
		if m.OldKey != "" {
			unfinished(fmt.Sprintf("The old key of the %s %s still works", m.Kind, m.Name), "rotate", string(m.Kind), m.Name)
		}
	}
	if r.RotatingServices() {
		unfinished("The services' old keys still work", "rotate", "services")
	}
	if r.Authority != nil {
		unfinished("The old certificate authority is still trusted", "rotate", "authority")
	}
	if r.Holding() {
		unfinished("Credentials are held since a restore", "confirm")
	}
}

// CommandLine returns a creds command for the same folder, as it is typed.
func CommandLine(dir clusterdir.Dir, words ...string) string {
	line := "weft creds"
	for _, word := range append(words, "--dir", string(dir)) {
		line += " " + cli.ShellWord(word)
	}
	return line
}

func describeMember(dir clusterdir.Dir, roster *clusterdir.Roster, m clusterdir.Member) holder {
	h := holder{Kind: string(m.Kind), Name: m.Name, Groups: []string{}, Key: m.Key, AddedAt: m.Added}
	if !m.Revoked.IsZero() {
		h.RevokedAt = &m.Revoked
		return h
	}
	h.File, h.Rotating, h.Held = dir.FileFor(m), m.OldKey != "", roster.Held(m)
	if role := roster.Roles.Users[ids.User(m.Name)]; m.Kind == clusterdir.User {
		h.Groups = append(h.Groups, role.Groups...)
		if role.Admin {
			h.Kind = adminKind
		}
	}
	return h
}

func credsRenewCommand(in inFolder) *cobra.Command {
	return &cobra.Command{
		Use:   "renew",
		Short: "Renew the servers' TLS certificates",
		Long: `Renew the cert.pem of each NATS server and of web for two years, and print the paths. Copy each to its server, and
restart the servers one at a time. Users' and nodes' files do not change.`,
		Example: "  weft creds renew --dir /srv/weft",
		Args:    cobra.NoArgs,
		RunE: in(func(cmd *cobra.Command, dir clusterdir.Dir, _ []string) error {
			paths, ends, err := dir.Renew()
			for _, path := range paths {
				fmt.Fprintln(cmd.OutOrStdout(), path)
			}
			if err == nil {
				fmt.Fprintf(cmd.ErrOrStderr(), "They last until %s. Copy each to its server, and restart the servers one at a time.\n", ends.Format(time.DateOnly))
			}
			return err
		}),
	}
}
