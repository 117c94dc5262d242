package historywriter

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
)

func TestPagesFromMemoryGiveEveryWantedRecordOnceOrDecline(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var r recent
	var subjects []string // of the whole stream
	served := 0
	for range 100 {
		var messages []*nats.Msg
		before := uint64(len(subjects))
		for range random.IntN(400) {
			subject := subjectPrefix + []string{"a1", "a10"}[random.IntN(2)] + "." + kinds[random.IntN(len(kinds))]
			messages, subjects = append(messages, &nats.Msg{Subject: subject, Data: make([]byte, random.IntN(1000))}), append(subjects, subject)
		}
		r.add(before, messages)
		if r.bytes > recentBytes {
			t.Fatalf("it holds %d bytes", r.bytes)
		}
		want := filter{app: []string{"", "a1"}[random.IntN(2)], kinds: kinds[:random.IntN(3)]}
		after := random.Uint64N(uint64(len(subjects)) + 2)
		var expected, got []uint64
		for i, subject := range subjects {
			if uint64(i) >= after && want.matches(subject) && (want.app == "" || strings.Contains(subject, ".a1.")) {
				expected = append(expected, uint64(i)+1)
			}
		}
		page, more, ok := r.page(want, after)
		for ; len(page) > 0; page, more, _ = r.page(want, got[len(got)-1]) {
			for _, msg := range page {
				got = append(got, msg.Sequence)
			}
			if more != (len(got) < len(expected)) {
				t.Fatalf("more is %v after %d of %d", more, len(got), len(expected))
			}
		}
		if ok {
			served++
		}
		if ok && !slices.Equal(got, expected) {
			t.Fatalf("%+v after %d: got %d records, want %d", want, after, len(got), len(expected))
		}
	}
	if served == 0 || served == 100 {
		t.Fatalf("%d of 100 reads were served, and some should have been too old", served)
	}
}
