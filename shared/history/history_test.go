package history_test

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/history"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/resource"
	"github.com/weftrm/weft/shared/status"
)

var (
	app     = ids.App{Cluster: 1, Number: 7}
	attempt = ids.Attempt{App: app, Number: 1}
	noon    = time.Date(2030, 1, 2, 12, 0, 0, 0, time.UTC)
	size    = resource.Size{Memory: resource.GiB, VCores: resource.Core}
)

func container(n ids.ContainerNumber) ids.Container {
	return ids.Container{Attempt: attempt, Number: n}
}

// stream gives one record a page.
type stream []history.Record

func (s stream) ReadHistory(_ context.Context, q history.Query, _ time.Duration) (history.Page, error) {
	from, _ := strconv.Atoi(q.After)
	to := min(from+1, len(s))
	page := history.Page{Records: slices.Clone(s[from:to]), Cursor: strconv.Itoa(to), More: to < len(s)}
	for i := range page.Records {
		page.Records[i].Cursor = page.Cursor
	}
	return page, nil
}

var records = stream{
	{ApplicationStart: history.NewApplicationStartData(app, "a\x1b[2J", "batch", "ann", "root.default", noon, noon)},
	{AttemptFinish: history.NewApplicationAttemptFinishData(attempt, noon, "lost", status.Failed, status.AttemptFailed)},
	{ContainerFinish: history.NewContainerFinishData(container(1), noon, "", 3)},
	{ContainerStart: history.NewContainerStartData(container(2), size, "n1", 0, noon)},
	{ContainerStart: history.NewContainerStartData(container(3), size, "n1", 0, noon)},
	{ContainerFinish: history.NewContainerFinishData(container(2), noon, "", 0)},
}

func TestMergeCopesWithMissingHalves(t *testing.T) {
	report, err := history.Load(t.Context(), records, app)
	if err != nil {
		t.Fatal(err)
	}
	got := []string{report.Application.String(), report.Attempts[0].String()}
	for _, c := range report.Containers {
		got = append(got, c.String())
	}
	want := []string{
		`application_1_0007 "a\x1b[2J" started by "ann" in root.default`,
		`appattempt_1_0007_000001 failed: "lost"`,
		`container_1_0007_01_000001 ended with exit status 3`,
		`container_1_0007_01_000002 started on "n1" for ask 0[0] (1 GiB, 1 vcore), and ended with exit status 0`,
		`container_1_0007_01_000003 started on "n1" for ask 0[0] (1 GiB, 1 vcore)`,
	}
	if !slices.Equal(got, want) {
		t.Errorf("got\n%s", strings.Join(got, "\n"))
	}

	text, _ := json.Marshal(report)
	for _, part := range []string{`"final_status":"UNDEFINED"`, `"exit_status":3`, `"exit_status":0`, `"finished_at":null,"exit_status":null`, `"tags":[]`} {
		if !strings.Contains(string(text), part) {
			t.Errorf("no %s in %s", part, text)
		}
	}
	if _, err := history.Load(t.Context(), stream{}, app); !errors.Is(err, apierr.NotFound) {
		t.Errorf("with no records: %v", err)
	}
}

func TestSubscribeResumesAfterACursor(t *testing.T) {
	q := history.Query{FromStart: true}
	for _, want := range records {
		for record, err := range history.Subscribe(t.Context(), records, q) {
			if err != nil || record.String() != want.String() {
				t.Fatalf("got %v, %v; want %v", record, err, want)
			}
			q.After = record.Cursor
			break
		}
	}
}

func TestDecode(t *testing.T) {
	body, _ := proto.Marshal(&weftv1.ContainerFinishData{Id: container(2).String(), ExitStatus: -100})
	record, err := history.Decode("weft.history.application_1_0007.container.finish", body)
	if end := record.ContainerFinish; err != nil || end.ID != container(2) || end.ExitStatus != status.ExitAborted {
		t.Errorf("got %v, %v", record, err)
	}
	for subject, body := range map[string][]byte{
		"weft.v1.client.ann.submit":                        body,
		"weft.history.application_1_0007.attempt.finish":   body,
		"weft.history.application_1_0007.container.finish": body[:5],
	} {
		if record, err := history.Decode(subject, body); err == nil {
			t.Errorf("%s gave %v", subject, record)
		}
	}
}
