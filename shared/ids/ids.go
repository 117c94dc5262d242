// Package ids owns the names of things in a cluster, and how they print and parse.
//
// Applications, attempts and containers print as YARN's do. Unlike YARN's, a container's number
// belongs to its application, and rises for the application's whole life.
package ids

import (
	"fmt"
	"regexp"
	"strconv"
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
)

// Epoch returns the epoch in which the number was issued.
func (n ContainerNumber) Epoch() uint32 { return uint32(n >> sequenceBits) }

// App returns the container's application.
func (c Container) App() App { return c.Attempt.App }

func (a App) String() string { return fmt.Sprintf("application_%d_%04d", a.Cluster, a.Number) }

func (a Attempt) String() string {
	return fmt.Sprintf("appattempt_%d_%04d_%06d", a.App.Cluster, a.App.Number, a.Number)
}

func (c Container) String() string {
	epoch := ""
	if e := c.Number.Epoch(); e != 0 {
		epoch = fmt.Sprintf("e%02d_", e)
	}
	app, sequence := c.App(), int64(c.Number)&(1<<sequenceBits-1)
	return fmt.Sprintf("container_%s%d_%04d_%02d_%06d", epoch, app.Cluster, app.Number, c.Attempt.Number, sequence)
}

// format is one kind of id: its pattern, and how many bits each of its numbers may have.
type format struct {
	what, example string
	pattern       *regexp.Regexp
	bits          []int
}

var (
	appFormat = format{
		"an application", "application_1700000000000_0007",
		regexp.MustCompile(`^application_(\d+)_(\d+)$`),
		[]int{63, 31},
	}
	attemptFormat = format{
		"an attempt", "appattempt_1700000000000_0007_000001",
		regexp.MustCompile(`^appattempt_(\d+)_(\d+)_(\d+)$`),
		[]int{63, 31, 31},
	}
	containerFormat = format{
		"a container", "container_1700000000000_0007_01_000005",
		regexp.MustCompile(`^container_(?:e(\d+)_)?(\d+)_(\d+)_(\d+)_(\d+)$`),
		[]int{epochBits, 63, 31, 31, sequenceBits},
	}
)

func (f format) parse(s string) (numbers [5]int64, err error) {
	match := f.pattern.FindStringSubmatch(s)
	if match == nil {
		return numbers, fmt.Errorf("%.80q is not %s id, such as %s", s, f.what, f.example)
	}
	for i, digits := range match[1:] {
		if digits == "" {
			continue
		}
		if numbers[i], err = strconv.ParseInt(digits, 10, f.bits[i]+1); err != nil {
			return [5]int64{}, fmt.Errorf("%.80q is not %s id: a number in it is too large", s, f.what)
		}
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
	n, err := containerFormat.parse(s)
	attempt := Attempt{App{n[1], int32(n[2])}, int32(n[3])}
	return Container{attempt, ContainerNumber(n[0]<<sequenceBits | n[4])}, err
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
