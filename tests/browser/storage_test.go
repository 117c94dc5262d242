package browser

import (
	"strconv"
	"strings"
	"testing"

	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/testfile"
)

func (s site) storage(t *testing.T) {
	upload := testfile.Put(t, t.TempDir(), "in", strings.Repeat("x", 1<<20))
	large := s.detachAs("ann", "--queue", "ads", "--name", "large", "--file", upload, "--output", "out", "--", "sh", "-c", "head -c 3145728 /dev/urandom >out")
	small := s.detachAs("bob", "--queue", "ads", "--name", "small", "--", "echo", "hello")
	s.MustRun("app", "wait", large)
	s.MustRun("app", "wait", small)
	s.MustRun("files", "quota", "ann", "4M")
	larges, smalls := `a[href="/apps/`+large+`"]`, `a[href="/apps/`+small+`"]`

	p := s.tab(t).signIn(s.Token)
	p.click(`nav a[href="/storage"]`)
	p.see(card("By application")+" tbody tr:first-child", "large", "ann")
	p.figures(larges, "Uploads", "1 MiB", "Output", "–")
	p.see(`tr:has(`+larges+`) [data-label=Results]`, "3.0", " MiB")
	p.see(smalls, "small")
	p.figures(`a[href$="user=ann"]`, "Room left", "0 B", "Quota", "4 MiB")
	p.hidesNothing(960)
	p.fitsAPhone()
	p.portrait("storage")
	p.click(`a[href$="user=bob"]`)
	p.gone(larges)
	p.see(smalls)
	p.open("/storage?page=9")
	p.see(larges)

	// Like `weft files list`, it shows a plain user everyone's sums, and only their own applications.
	bob := s.tab(t).signIn(s.SignIn(s.UserConfig("bob")).Token)
	bob.expect("403")
	bob.open("/storage")
	bob.see(card("By user"), "ann", "4 MiB")
	bob.see(card("By application"), "Of bob", "small")
	bob.gone(larges + `, a[href$="user=ann"]`)
	bob.open("/storage?user=ann")
	bob.see("main", "only an admin")
	s.MustRun("files", "quota", "ann", "none")

	bobs := cluster.ClientOf(t, s.UserConfig("bob"))
	for i := range 50 {
		_, err := bobs.Upload(t.Context(), "f", strings.NewReader(strconv.Itoa(i)))
		must(t, err)
	}
	bob.open("/storage")
	bob.see(".pager", "1 to 50 of 51")
	bob.click("[name=next]")
	bob.see(card("By application"), "51 to 51 of 51", "Upload", "Previous")
	bob.gone(smalls)
}
