package sim

import (
	"encoding/json"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/sim/scenario"
	"github.com/weftrm/weft/shared/resource"
)

const stories = "../../../docs/examples/scenarios"

// TestStories runs each example scenario with the invariants checked, and holds it to its lines like
//
//	#> 30s a running=3 started_s<=5 reason~"lack memory"
//
// The time is one to stop at, `end`, or `0s..60s` for every second between. The subject is
// an application, a pattern that each of several must meet, or `all` for the sums and the report's own keys.
func TestStories(t *testing.T) {
	files, err := filepath.Glob(stories + "/*.yaml")
	if err != nil || len(files) == 0 {
		t.Fatalf("no stories: %v", err)
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) { tell(t, file) })
	}
}

var (
	expectation = regexp.MustCompile(`(?m)^#> +(\S+) +(\S+) +(.*)$`)
	claim       = regexp.MustCompile(`([\w.]+)(<=|>=|=|~)("[^"]*"|\S+)|\S+`)
)

func tell(t *testing.T, file string) {
	text, _ := os.ReadFile(file)
	sc, err := scenario.Load(file)
	lines := expectation.FindAllStringSubmatch(string(text), -1)
	if err != nil || len(lines) == 0 {
		t.Fatalf("%d expectations, and %v", len(lines), err)
	}
	c := newChecked()
	s := newSim(sc, c)
	var last *time.Duration
	for _, line := range lines {
		for _, last = range moments(t, line[1]) {
			if last != nil && *last < s.now {
				s = newSim(sc, newBare())
			}
			if err := s.run(last); err != nil {
				t.Fatal(err)
			}
			if problem := unmet(factsAbout(s, last, line[2]), line[3]); problem != "" {
				t.Errorf("%s\nat %s: %s", line[0], s.now, problem)
				break
			}
		}
	}
	first, _ := Run(sc, Options{Until: last})
	second, err := Run(sc, Options{Until: last, Check: true})
	if err != nil || !reflect.DeepEqual(first, second) || first.Surplus != 0 {
		t.Errorf("two runs differ, or have a surplus: %v\n%+v\n%+v", err, first, second)
	}
}

func moments(t *testing.T, text string) (times []*time.Duration) {
	if text == "end" {
		return []*time.Duration{nil}
	}
	ends := strings.Split(text, "..")
	from, err1 := time.ParseDuration(ends[0])
	to, err2 := time.ParseDuration(ends[len(ends)-1])
	if err1 != nil || err2 != nil || to < from {
		t.Fatalf("%q is not a time", text)
	}
	for at := from; at <= to; at += time.Second {
		times = append(times, new(at))
	}
	return times
}

type facts map[string]any

// flatten adds what --json prints of a value, with keys such as locality.node.
func (f facts) flatten(prefix string, value any) facts {
	data, _ := json.Marshal(value)
	var keys map[string]any
	_ = json.Unmarshal(data, &keys)
	for key, v := range keys {
		if inner, ok := v.(map[string]any); ok {
			f.flatten(key+".", inner)
		} else {
			f[prefix+key] = v
		}
	}
	return f
}

func factsAbout(s *sim, until *time.Duration, subject string) (matched []facts) {
	r := s.report(until)
	all := facts{}
	for i, app := range r.Apps {
		f := inside(s, s.masters[i].view()).flatten("", app)
		if ok, _ := path.Match(subject, app.Name); ok {
			matched = append(matched, f)
		}
		for key, value := range f {
			if n, ok := value.(float64); ok {
				sum, _ := all[key].(float64)
				all[key] = sum + n
			}
		}
	}
	if subject == "all" {
		return []facts{all.flatten("", r)}
	}
	return matched
}

// inside returns what a report leaves out: where an application is, what it holds, and why it waits.
func inside(s *sim, app *state.App) facts {
	if app == nil {
		return facts{}
	}
	var on, masterOn, reservedOn, causes, reasons []string
	var notices, queued float64
	for c := range app.Containers.All() {
		if c.Ask.Master() {
			masterOn = append(masterOn, string(c.Node.Name))
		} else {
			on = append(on, string(c.Node.Name))
		}
		if c.Doomed {
			notices++
		}
		if c.Phase == state.PhaseQueued {
			queued++
		}
	}
	for r := range app.Reservations.All() {
		reservedOn = append(reservedOn, string(r.Node.Name))
	}
	reply, _ := s.cluster.why(app.ID)
	var latestStart any
	for _, wait := range reply.GetWaits() {
		causes, reasons = append(causes, wait.GetCause().String()), append(reasons, wait.GetReason())
		if at := wait.GetLatestStart(); at != nil {
			latestStart = at.AsTime().Sub(clock(0).Wall).Seconds()
		}
	}
	list := func(words []string) string { return strings.Join(slices.Sorted(slices.Values(words)), ",") }
	return facts{
		"on": list(on), "nodes": float64(len(slices.Compact(slices.Sorted(slices.Values(on))))),
		"master_on": list(masterOn), "masters": float64(len(masterOn)), "reserved_on": list(reservedOn), "reserved": float64(len(reservedOn)),
		"cause": list(causes), "why": list(reasons), "latest_start_s": latestStart, "notices": notices, "queued": queued, "re_reservations": float64(app.Account.ReReservations),
		"vcores": resource.Cores(app.Used[state.VCores]).Float(), "spare_vcores": resource.Cores(app.Opportunistic[state.VCores]).Float(),
	}
}

// unmet returns the first claim that is not true of every subject. In one with =, a|b allows either.
func unmet(subjects []facts, claims string) string {
	if len(subjects) == 0 {
		return "no application has that name"
	}
	for _, f := range subjects {
		for _, c := range claim.FindAllStringSubmatch(claims, -1) {
			value, known := f[c[1]]
			got, want := strings.Replace(fmt.Sprint(value), "<nil>", "null", 1), strings.Trim(c[3], `"`)
			n, isNumber := value.(float64)
			bound, err := strconv.ParseFloat(want, 64)
			met := map[string]bool{
				"=": slices.Contains(strings.Split(want, "|"), got), "~": strings.Contains(got, want),
				"<=": isNumber && err == nil && n <= bound, ">=": isNumber && err == nil && n >= bound,
			}
			if !known || !met[c[2]] {
				delete(f, "apps")
				return fmt.Sprintf("%s is not true of %v", c[0], f)
			}
		}
	}
	return ""
}
