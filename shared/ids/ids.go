// Package ids owns the names of things in a cluster, and how they print and parse.
//
// Applications, attempts and containers print as YARN's do. Unlike YARN's, a container's number
// belongs to its application, and rises for the application's whole life.
package ids

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// App identifies an application.
type App struct {
	Cluster int64 // when the cluster was made or last restored, in Unix milliseconds
	Number  int32
}

// Attempt identifies one attempt of an application. The first has number 1.
type Attempt struct {
	App    App
	Number int32
}

// Container identifies a container. Attempt is the one in which it was granted, which it may outlive.
type Container struct {
	Attempt Attempt
	Number  ContainerNumber
}

// ContainerNumber is unique in an application. Its high bits are the cluster's epoch.
type ContainerNumber int64

// Ask identifies an ask within its application. Masters choose it, from 1 up.
type Ask int64

const (
	sequenceBits = 40
	epochBits    = 63 - sequenceBits

	// maxDigits keeps zeros from making an id of any length, which a refusal would quote and the journal keep.
	maxDigits = 19
)

// Epoch returns the epoch in which the number was issued.
func (n ContainerNumber) Epoch() uint32 { return uint32(n >> sequenceBits) }

// EpochStart returns the number that all those of an epoch are above.
func EpochStart(epoch uint32) ContainerNumber { return ContainerNumber(epoch) << sequenceBits }

// App returns the container's application.
func (c Container) App() App { return c.Attempt.App }

func (a App) String() string { return appFormat.print(a.Cluster, int64(a.Number)) }

func (a Attempt) String() string {
	return attemptFormat.print(a.App.Cluster, int64(a.App.Number), int64(a.Number))
}

func (c Container) String() string {
	app, sequence := c.App(), int64(c.Number)&(1<<sequenceBits-1)
	if epoch := c.Number.Epoch(); epoch != 0 {
		return epochFormat.print(int64(epoch), app.Cluster, int64(app.Number), int64(c.Attempt.Number), sequence)
	}
	return containerFormat.print(app.Cluster, int64(app.Number), int64(c.Attempt.Number), sequence)
}

// format is one kind of id: a prefix, and numbers with _ between them. A container's id is printed and
// parsed several times in its life, and fmt and regexp showed in profiles.
type format struct {
	what, example, prefix string
	fields                []field
}

// field is how many bits a number may have, and the digits that it is padded to.
type field struct{ bits, digits int }

var (
	appFormat = format{
		"an application", "application_1700000000000_0007", "application_",
		[]field{{63, 1}, {31, 4}},
	}
	attemptFormat = format{
		"an attempt", "appattempt_1700000000000_0007_000001", "appattempt_",
		[]field{{63, 1}, {31, 4}, {31, 6}},
	}
	containerFormat = format{
		"a container", "container_1700000000000_0007_01_000005", "container_",
		[]field{{63, 1}, {31, 4}, {31, 2}, {sequenceBits, 6}},
	}
	epochFormat = format{
		containerFormat.what, containerFormat.example, "container_e",
		append([]field{{epochBits, 2}}, containerFormat.fields...),
	}
)

func (f *format) print(numbers ...int64) string {
	text := append(make([]byte, 0, 64), f.prefix...)
	for i, number := range numbers {
		digits := strconv.AppendInt(make([]byte, 0, 20), number, 10)
		for range f.fields[i].digits - len(digits) {
			text = append(text, '0')
		}
		text = append(append(text, digits...), '_')
	}
	return string(text[:len(text)-1])
}

func (f *format) parse(s string) (numbers [5]int64, err error) {
	rest, more := strings.CutPrefix(s, f.prefix)
	for i, field := range f.fields {
		var digits string
		expected := more
		digits, rest, more = strings.Cut(rest, "_")
		number, err := strconv.ParseUint(digits, 10, field.bits)
		switch {
		case !expected || more != (i < len(f.fields)-1) || errors.Is(err, strconv.ErrSyntax):
			return [5]int64{}, fmt.Errorf("%.80q is not %s id, such as %s", s, f.what, f.example)
		case err != nil || len(digits) > maxDigits:
			return [5]int64{}, fmt.Errorf("%.80q is not %s id: a number in it is too large", s, f.what)
		}
		numbers[i] = int64(number)
	}
	return numbers, nil
}

// ParseApp reads what [App.String] prints.
func ParseApp(s string) (App, error) {
	n, err := appFormat.parse(s)
	return App{n[0], int32(n[1])}, err
}

// ParseAttempt reads what [Attempt.String] prints.
func ParseAttempt(s string) (Attempt, error) {
	n, err := attemptFormat.parse(s)
	return Attempt{App{n[0], int32(n[1])}, int32(n[2])}, err
}

// ParseContainer reads what [Container.String] prints.
func ParseContainer(s string) (Container, error) {
	if strings.HasPrefix(s, epochFormat.prefix) {
		n, err := epochFormat.parse(s)
		return Container{Attempt{App{n[1], int32(n[2])}, int32(n[3])}, ContainerNumber(n[0]<<sequenceBits | n[4])}, err
	}
	n, err := containerFormat.parse(s)
	return Container{Attempt{App{n[0], int32(n[1])}, int32(n[2])}, ContainerNumber(n[3])}, err
}

// MarshalText makes the id a string in JSON.
func (a App) MarshalText() ([]byte, error) { return []byte(a.String()), nil }

// MarshalText makes the id a string in JSON.
func (a Attempt) MarshalText() ([]byte, error) { return []byte(a.String()), nil }

// MarshalText makes the id a string in JSON.
func (c Container) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

// UnmarshalText calls [ParseApp].
func (a *App) UnmarshalText(text []byte) (err error) {
	*a, err = ParseApp(string(text))
	return err
}

// UnmarshalText calls [ParseAttempt].
func (a *Attempt) UnmarshalText(text []byte) (err error) {
	*a, err = ParseAttempt(string(text))
	return err
}

// UnmarshalText calls [ParseContainer].
func (c *Container) UnmarshalText(text []byte) (err error) {
	*c, err = ParseContainer(string(text))
	return err
}
