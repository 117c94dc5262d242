package ids_test

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/weftrm/weft/shared/ids"
)

func TestIDsPrintAsYARNsDo(t *testing.T) {
	app := ids.App{Cluster: 1700000000000, Number: 7}
	attempt := ids.Attempt{App: app, Number: 2}
	for got, want := range map[string]string{
		app.String():     "application_1700000000000_0007",
		attempt.String(): "appattempt_1700000000000_0007_000002",
		ids.Container{Attempt: attempt, Number: 5}.String():         "container_1700000000000_0007_02_000005",
		ids.Container{Attempt: attempt, Number: 3<<40 | 5}.String(): "container_e03_1700000000000_0007_02_000005",
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestIDsParseBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		app := ids.App{Cluster: rapid.Int64Min(0).Draw(t, "cluster"), Number: rapid.Int32Min(0).Draw(t, "app")}
		attempt := ids.Attempt{App: app, Number: rapid.Int32Min(0).Draw(t, "attempt")}
		container := ids.Container{Attempt: attempt, Number: ids.ContainerNumber(rapid.Int64Min(0).Draw(t, "number"))}
		if got, err := ids.ParseApp(app.String()); got != app || err != nil {
			t.Errorf("%v came back as %v, %v", app, got, err)
		}
		if got, err := ids.ParseAttempt(attempt.String()); got != attempt || err != nil {
			t.Errorf("%v came back as %v, %v", attempt, got, err)
		}
		if got, err := ids.ParseContainer(container.String()); got != container || err != nil {
			t.Errorf("%v came back as %v, %v", container, got, err)
		}
	})
}

func TestBadContainerIDs(t *testing.T) {
	for _, s := range []string{
		"", "application_1_1", "container_1_1_1", "container_1_1_1_-1", "container_1_1_1_1\n",
		"1_1_1_1", "container_1_1_1_1_", "container_1_1_1_1_1", "container_e1_1_1_1", "container_e_1_1_1_1", "container_1__1_1", "container_+1_1_1_1",
		"container_1_2147483648_1_1", "container_1_1_1_1099511627776", "container_e8388608_1_1_1_1",
	} {
		if got, err := ids.ParseContainer(s); err == nil {
			t.Errorf("%q parsed as %v", s, got)
		}
	}
}

func TestTokens(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := ids.User(rapid.SliceOfN(rapid.Byte(), 1, 20).Draw(t, "name"))
		token := ids.Token(name)
		if strings.ContainsAny(token, ".*> \t\r\n") {
			t.Errorf("token %q is not safe in a subject", token)
		}
		if got, err := ids.ParseToken[ids.User](token); got != name || err != nil {
			t.Errorf("%q came back as %q, %v", name, got, err)
		}
	})
	for _, alias := range []string{"", "=61", "a=2eb", "a%2Eb", "a="} {
		if got, err := ids.ParseToken[ids.User](alias); err == nil {
			t.Errorf("%q parsed as %q", alias, got)
		}
	}
}
