package cli

import (
	"context"
	"errors"
	"slices"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

// AppsFlag is a flag that names applications. It may be repeated, and takes several with commas or spaces between.
type AppsFlag []AppRef

// Type names the value in help.
func (*AppsFlag) Type() string { return "ID" }

func (*AppsFlag) String() string { return "" }

// Set refuses an empty text, which a script's unset variable gives, and which would let a stage start at once.
func (f *AppsFlag) Set(text string) error {
	words := strings.FieldsFunc(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	if len(words) == 0 {
		return errors.New("give an application's id, or its number")
	}
	for _, word := range words {
		app, err := ParseAppRef(word)
		if err != nil {
			return err
		}
		*f = append(*f, app)
	}
	return nil
}

// Resolve returns the applications' ids, each once.
func (f AppsFlag) Resolve(ctx context.Context, c *client.Client) (apps []ids.App, _ error) {
	for _, ref := range f {
		id, err := ref.Resolve(ctx, c)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(apps, id) {
			apps = append(apps, id)
		}
	}
	return apps, nil
}

// After is what a submission is to wait for, as a user names it.
type After struct{ Succeeded, Ended, Each AppsFlag }

// AfterFlags has the flag for each kind of dependency.
var AfterFlags = map[status.After]string{status.AfterSucceeded: "after", status.AfterEnded: "after-any", status.AfterEach: "after-each"}

// Declare adds the flags that any application takes.
func (a *After) Declare(cmd *cobra.Command) {
	cmd.Flags().Var(&a.Succeeded, "after", "start once application `ID` has succeeded, and fail if it does not (repeatable)")
	cmd.Flags().Var(&a.Ended, "after-any", "start once application `ID` has ended, successfully or not (repeatable)")
}

// Resolve returns the dependencies.
func (a After) Resolve(ctx context.Context, c *client.Client) (all []client.Dependency, _ error) {
	named := map[status.After]AppsFlag{status.AfterSucceeded: a.Succeeded, status.AfterEnded: a.Ended, status.AfterEach: a.Each}
	for _, kind := range []status.After{status.AfterEach, status.AfterSucceeded, status.AfterEnded} {
		apps, err := named[kind].Resolve(ctx, c)
		if err != nil {
			return nil, err
		}
		for _, app := range apps {
			if i := slices.IndexFunc(all, func(d client.Dependency) bool { return d.App == app }); i >= 0 {
				return nil, Usagef("%s is given to both --%s and --%s; choose one", app, AfterFlags[all[i].Kind], AfterFlags[kind])
			}
			all = append(all, client.Dependency{App: app, Kind: kind})
		}
	}
	return all, nil
}

// DependencyError leaves out the name of the request's field, if err refuses a dependency. The message names the application.
func DependencyError(err error) error {
	if refusal, ok := errors.AsType[*apierr.Error](err); ok && (strings.HasPrefix(refusal.Field, "begin.after[") || refusal.Field == "batch.rerun_of") {
		plain := errors.New(refusal.Message)
		if RefusesValue(err) {
			return UsageError{Err: plain}
		}
		return plain
	}
	return err
}

// DescribeDependency says what is waited for, so that it can follow "waits for".
func DescribeDependency(d client.Dependency) string {
	switch d.Kind {
	case status.AfterEach:
		return "each task of " + d.App.String()
	case status.AfterEnded:
		return d.App.String() + " to end"
	default:
		return d.App.String() + " to succeed"
	}
}

// DescribeDependencies is [DescribeDependency] for several.
func DescribeDependencies(all []client.Dependency) string {
	texts := make([]string, len(all))
	for i, d := range all {
		texts[i] = DescribeDependency(d)
	}
	return strings.Join(texts, ", and ")
}

// Unmet returns the dependencies that an application may still be waiting for.
func Unmet(app client.AppSummary) []client.Dependency {
	return slices.DeleteFunc(slices.Clone(app.Dependencies), func(d client.Dependency) bool { return !slices.Contains(app.WaitsFor, d.App) })
}
