package history_test

import (
	"encoding/json"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/history"
)

// FuzzRecords wants a record that is taken to print as one line, and as JSON.
func FuzzRecords(f *testing.F) {
	for kind, record := range map[string]proto.Message{
		"application.start":  &weftv1.ApplicationStartData{Id: "application_1_0001"},
		"application.finish": &weftv1.ApplicationFinishData{Id: "application_1_0001", Diagnostics: "a\nb"},
		"attempt.start":      &weftv1.ApplicationAttemptStartData{Id: "appattempt_1_0001_000001"},
		"attempt.finish":     &weftv1.ApplicationAttemptFinishData{Id: "appattempt_1_0001_000001"},
		"container.start":    &weftv1.ContainerStartData{Id: "container_1_0001_01_000001"},
		"container.finish":   &weftv1.ContainerFinishData{Id: "container_1_0001_01_000001", ExitStatus: -102},
	} {
		body, _ := proto.Marshal(record)
		f.Add("weft.history.application_1_0001."+kind, body)
	}
	f.Fuzz(func(t *testing.T, subject string, body []byte) {
		record, err := history.Decode(subject, body)
		if err != nil {
			return
		}
		if _, err := json.Marshal(record); err != nil || strings.Contains(record.String(), "\n") {
			t.Fatalf("it prints as %q, and as JSON gives the error %v", record, err)
		}
	})
}
