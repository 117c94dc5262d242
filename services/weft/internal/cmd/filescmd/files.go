// Package filescmd has `weft files`.
package filescmd

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/weft/internal/cli"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/resource"
)

// Command returns `weft files`.
func Command(cluster cli.Cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "files",
		Short:   "See and free the storage that uploads, results and output use",
		Example: "  weft files list",
	}
	cmd.AddCommand(filesListCommand(cluster), filesRemoveCommand(cluster), filesQuotaCommand(cluster))
	return cmd
}

func filesListCommand(cluster cli.Cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List storage use by user and application",
		Long: `List each user's storage use, then your own by application. Admins see everyone's applications.

FILES counts uploads, results and batches' standard output. TAKEN is output that weft run has already printed, which
is dropped when space runs short. ROOM is how much more the user can store.`,
		Example: "  weft files list",
		Args:    cobra.NoArgs,
	}
	user := cmd.Flags().String("user", "", "list only the storage of `USER`")
	format := cli.FormatFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return cluster.Query(cmd.Context(), func(ctx context.Context, c *client.Client) error {
			storage, err := c.Storage(ctx, ids.User(strings.TrimSpace(*user)))
			if err != nil {
				return err
			}
			return format.Print(storage, func(t *cli.Table) { layOutStorage(t, storage) })
		})
	}
	return cmd
}

func layOutStorage(t *cli.Table, s *client.Storage) {
	var files, logs int64
	t.Row("USER", "FILES", "TAKEN", "ROOM", "QUOTA", "LOGS")
	for _, u := range s.Users {
		t.Row(u.User, bytesOrDash(u.Files), bytesOrDash(u.Taken), bytesText(u.Room), bytesOrDash(u.Quota), bytesOrDash(u.Logs))
		files, logs = files+u.Files, logs+u.Logs
	}
	t.Row()
	t.Row(fmt.Sprintf("Files take %s of %s, and logs %s of %s.", bytesText(files), bytesText(s.FilesCapacity), bytesText(logs), bytesText(s.LogsCapacity)))
	if len(s.Holdings) == 0 {
		return
	}
	t.Row()
	t.Row("USER", "UPLOADS", "RESULTS", "OUTPUT", "LOGS", "LAST USED", "ID")
	for _, h := range s.Holdings {
		var used any = h.UsedAt
		if h.Live {
			used = "in use"
		}
		t.Row(h.User, bytesOrDash(h.Uploads), bytesOrDash(h.Results), bytesOrDash(h.Output), bytesOrDash(h.Logs), used, h.ID)
	}
}

func bytesText(n int64) string { return humanize.IBytes(uint64(n)) }

func bytesOrDash(n int64) string {
	if n == 0 {
		return "-"
	}
	return bytesText(n)
}

func filesRemoveCommand(cluster cli.Cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rm ID...",
		Short: "Delete an application's uploads, results and output",
		Long: `Permanently delete the results and output of ended applications, and the uploads that only they use. An ID may also
be the SHA-256 of an unused upload, from weft files list.`,
		Example: `  weft files rm 7
  weft files rm --unused`,
	}
	var base client.Removal
	cmd.Flags().BoolVar(&base.Unused, "unused", false, "remove every upload that no application uses")
	cmd.Flags().BoolVar(&base.Unknown, "unknown", false, "remove objects in S3 that a restore left unreferenced (admins only)")
	user := cmd.Flags().String("user", "", "remove the uploads of `USER` (admins only)")
	format := cli.FormatFlag(cmd)
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if base.Unused && base.Unknown || (base.Unused || base.Unknown) == (len(args) > 0) {
			return errors.New("give ids, or --unused, or --unknown")
		}
		for _, id := range args {
			if _, err := cli.ParseAppRef(id); err != nil && check.SHA256(id) != nil {
				return fmt.Errorf("%w; nor is it the SHA-256 of an upload", err)
			}
		}
		return nil
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		base.User = ids.User(strings.TrimSpace(*user))
		return cluster.Query(cmd.Context(), func(ctx context.Context, c *client.Client) error {
			sum, err := removeFiles(ctx, c, base, args)
			if err != nil && sum == (client.Removed{}) {
				return err
			}
			return errors.Join(err, format.Print(sum, func(t *cli.Table) {
				if base.Unknown {
					t.Row("deleted " + cli.Counted(int(sum.Blobs), "blob", "blobs"))
				} else {
					t.Row("freed " + bytesText(sum.Bytes))
				}
			}))
		})
	}
	return cmd
}

// removeFiles stops at the first id that it cannot remove.
func removeFiles(ctx context.Context, c *client.Client, r client.Removal, holdings []string) (sum client.Removed, err error) {
	if len(holdings) == 0 {
		return c.RemoveFiles(ctx, r)
	}
	for _, r.ID = range holdings {
		if check.SHA256(r.ID) != nil {
			ref, _ := cli.ParseAppRef(r.ID) // the arguments have been checked
			app, err := ref.Resolve(ctx, c)
			if err != nil {
				return sum, err
			}
			r.ID = app.String()
		}
		removed, err := c.RemoveFiles(ctx, r)
		sum.Bytes += removed.Bytes
		if err != nil {
			return sum, err
		}
	}
	return sum, nil
}

func filesQuotaCommand(cluster cli.Cluster) *cobra.Command {
	var quota resource.Memory
	return &cobra.Command{
		Use:   "quota USER SIZE",
		Short: "Limit a user's storage (admins only)",
		Long: `Limit a user's uploads, results and standard output to SIZE, or lift the limit with none. Nothing is deleted. Admins
only.`,
		Example: "  weft files quota ann 50G",
		Args: func(_ *cobra.Command, args []string) (err error) {
			if len(args) != 2 {
				return errors.New("give a user, and a size such as 50G or none")
			} else if strings.TrimSpace(args[1]) == "none" {
				return nil
			}
			if quota, err = resource.ParseMemory(args[1]); err == nil && quota == 0 {
				err = errors.New("a quota is 1M or more; give none to lift it")
			}
			return err
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			return cluster.Query(cmd.Context(), func(ctx context.Context, c *client.Client) error {
				return c.SetQuota(ctx, ids.User(strings.TrimSpace(args[0])), quota.Bytes())
			})
		},
	}
}
