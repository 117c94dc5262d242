package operations

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/testfile"
)

var (
	metricName = regexp.MustCompile(`weft_\w+`)
	selector   = regexp.MustCompile(`(weft_\w+)\{([^}]*)\}`)
	matcher    = regexp.MustCompile(`(\w+)(=~?)"([^"]*)"`)
	grouping   = regexp.MustCompile(`by \(([^)]*)\)`)
	template   = regexp.MustCompile(`\$labels\.(\w+)|\{\{(\w+)\}\}`)

	// What Grafana would fill in.
	variables = strings.NewReplacer("$job", "weft", "$queue", "root", "$partition", "", "$__rate_interval", "2m")
)

// query is PromQL from deploy/, and the text that shows its labels.
type query struct{ expr, legend string }

func repoFile(t *testing.T, path string) []byte {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(cluster.Root(), path))
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func alertQueries(t *testing.T) (queries []query) {
	var file struct {
		Groups []struct {
			Rules []struct {
				Alert, Expr string
				Annotations struct{ Summary string }
			}
		}
	}
	if err := yaml.Unmarshal(repoFile(t, "deploy/prometheus/alerts.yaml"), &file); err != nil {
		t.Fatal(err)
	}
	cases := string(repoFile(t, "deploy/prometheus/alerts_test.yaml"))
	for _, group := range file.Groups {
		for _, rule := range group.Rules {
			if queries = append(queries, query{rule.Expr, rule.Annotations.Summary}); !strings.Contains(cases, `alertname="`+rule.Alert+`"`) {
				t.Errorf("%s fires in no case of alerts_test.yaml", rule.Alert)
			}
		}
	}
	return queries
}

func dashboardQueries(t *testing.T) (queries []query) {
	var dashboard struct {
		Templating struct{ List []struct{ Query string } }
		Panels     []struct {
			Targets []struct{ Expr, LegendFormat string }
		}
	}
	if err := json.Unmarshal(repoFile(t, "deploy/grafana/weft.json"), &dashboard); err != nil {
		t.Fatal(err)
	}
	for _, variable := range dashboard.Templating.List {
		if m := regexp.MustCompile(`^label_values\((.*), (\w+)\)$`).FindStringSubmatch(variable.Query); m != nil {
			queries = append(queries, query{expr: fmt.Sprintf("group by (%s) (%s)", m[2], variables.Replace(m[1]))})
		}
	}
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, query{variables.Replace(target.Expr), target.LegendFormat})
		}
	}
	return queries
}

// checkMonitoring holds deploy/ and the docs to two scrapes of each process, with work between them.
func checkMonitoring(t *testing.T, before, after map[string]samples) {
	dir := cluster.MustInit(t, "--tls", "--web-hosts", "127.0.0.1", "--port", fmt.Sprint(cluster.FreePort(t)))
	url := cluster.MonitorURL(t, cluster.ServeAlone(t, nil, "nats", "--monitor-port", "0", "--config", filepath.Join(dir, "nats", "nats.conf")))
	cluster.Eventually(t, "a server with a certificate", func() bool {
		after[cluster.NATS] = scrapeURL(t, url)
		return after[cluster.NATS]["weft_ready"] == 1
	})
	url = cluster.MonitorURL(t, cluster.ServeAlone(t, nil, "web", "--web-port", "0", "--monitor-port", "0", "--config", filepath.Join(dir, "cluster.yaml")))
	cluster.Eventually(t, "pages with a certificate", func() bool {
		after[cluster.Web] = scrapeURL(t, url)
		return after[cluster.Web]["weft_ready"] == 1
	})
	if left := time.Until(time.Unix(int64(after[cluster.Web]["weft_web_certificate_expiry_timestamp_seconds"]), 0)); left.Round(10*24*time.Hour) != 730*24*time.Hour {
		t.Errorf("the pages' certificate of two years has %v left", left)
	}
	values := map[string]map[string][]string{} // by metric and label
	for process, scraped := range after {
		for series := range scraped {
			name := metricName.FindString(series)
			if values[name] == nil {
				values[name] = map[string][]string{"job": {"weft"}, "instance": {process}}
			}
			for _, m := range matcher.FindAllStringSubmatch(series, -1) {
				values[name][m[1]] = append(values[name][m[1]], m[3])
			}
		}
	}
	docs := string(repoFile(t, "docs/admin/monitoring.md"))
	for name := range values {
		if name = regexp.MustCompile(`_(bucket|sum|count)$`).ReplaceAllString(name, ""); !strings.Contains(docs, "`"+name+"`") {
			t.Errorf("docs/admin/monitoring.md lacks %s", name)
		}
	}
	alerts, panels := alertQueries(t), dashboardQueries(t)
	if len(alerts) == 0 || len(panels) == 0 {
		t.Fatalf("found %d alerts and %d queries of panels", len(alerts), len(panels))
	}
	for _, q := range append(alerts, panels...) {
		q.checkNames(t, values)
	}
	t.Run("promtool", func(t *testing.T) { checkWithPromtool(t, panels, before, after) })
}

// checkNames wants each metric, each label and each value that is matched to be in some series.
func (q query) checkNames(t *testing.T, values map[string]map[string][]string) {
	labels := map[string]bool{"job": true, "instance": true}
	for _, name := range metricName.FindAllString(q.expr, -1) {
		if values[name] == nil {
			t.Errorf("no process has %s, in %s", name, q.expr)
		}
		for label := range values[name] {
			labels[label] = true
		}
	}
	for _, s := range selector.FindAllStringSubmatch(q.expr, -1) {
		for _, m := range matcher.FindAllStringSubmatch(s[2], -1) {
			for choice := range strings.SplitSeq(m[3], "|") {
				if !regexp.MustCompile(`(?m)^`+choice+`$`).MatchString(strings.Join(values[s[1]][m[1]], "\n")) || values[s[1]][m[1]] == nil {
					t.Errorf("no series of %s has %s=%q, in %s", s[1], m[1], choice, q.expr)
				}
			}
		}
	}
	var used []string
	for _, m := range grouping.FindAllStringSubmatch(q.expr, -1) {
		used = append(used, strings.Split(m[1], ", ")...)
	}
	for _, m := range template.FindAllStringSubmatch(q.legend, -1) {
		used = append(used, m[1]+m[2])
	}
	for _, label := range used {
		if !labels[label] {
			t.Errorf("no series has the label %s, in %s", label, q.expr)
		}
	}
}

func checkWithPromtool(t *testing.T, panels []query, before, after map[string]samples) {
	promtool, err := exec.LookPath("promtool")
	if err != nil {
		t.Skip("it needs promtool, which is in Debian's package prometheus")
	}
	type object = map[string]any
	var input, cases []object
	for process, scraped := range after {
		for series, value := range scraped {
			name, labels, _ := strings.Cut(strings.TrimSuffix(series, "}"), "{")
			input = append(input, object{
				"series": fmt.Sprintf(`%s{job="weft",instance=%q,%s}`, name, process, labels),
				"values": fmt.Sprintf("%f %f", before[process][series], value),
			})
		}
	}
	for _, q := range panels { // Each must give a number, and a comparison drops NaN.
		cases = append(cases, object{"expr": "group((" + q.expr + ") >= 0)", "eval_time": "1m", "exp_samples": []object{{"labels": "{}", "value": 1}}})
	}
	leaders := panels[slices.IndexFunc(panels, func(q query) bool { return strings.Contains(q.expr, "weft_scheduler_leader") })]
	text, err := json.Marshal(object{"tests": []object{
		{"interval": "1m", "input_series": input, "promql_expr_test": cases},
		{"name": "every scheduler is down", "promql_expr_test": []object{{"expr": leaders.expr, "exp_samples": []object{{"labels": "{}", "value": 0}}}}},
	}})
	if err != nil {
		t.Fatal(err)
	}
	dir, deployed := t.TempDir(), filepath.Join(cluster.Root(), "deploy", "prometheus")
	testfile.Put(t, dir, "panels.json", string(text))
	for _, args := range [][]string{
		{"check", "config", filepath.Join(deployed, "prometheus.yaml")},
		{"test", "rules", filepath.Join(deployed, "alerts_test.yaml"), filepath.Join(dir, "panels.json")},
	} {
		// It only computes, so it has no deadline that a busy machine could miss.
		if out, err := exec.CommandContext(t.Context(), promtool, args...).CombinedOutput(); err != nil {
			t.Errorf("promtool %q: %v\n%s", args, err, out)
		}
	}
}
