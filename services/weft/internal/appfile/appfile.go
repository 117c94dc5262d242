// Package appfile owns the application file that `weft submit` takes.
package appfile

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/uuid"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/config/yamlfile"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/weft/internal/cli"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/launch"
	"github.com/weftrm/weft/shared/resource"
)

type document struct {
	Name           string                `yaml:"name"`
	Queue          string                `yaml:"queue"`
	Priority       yamlfile.At[int32]    `yaml:"priority"`
	Tags           []string              `yaml:"tags"`
	MaxAttempts    yamlfile.At[int32]    `yaml:"max_attempts"`
	KeepContainers bool                  `yaml:"keep_containers"`
	Pack           bool                  `yaml:"pack"`
	FailureWindow  time.Duration         `yaml:"failure_window"`
	MaxLifetime    time.Duration         `yaml:"max_lifetime"`
	StartDeadline  time.Duration         `yaml:"start_deadline"`
	Begin          yamlfile.At[string]   `yaml:"begin"`
	After          []yamlfile.At[string] `yaml:"after"`
	AfterAny       []yamlfile.At[string] `yaml:"after_any"`
	Master         struct {
		Command   yamlfile.At[[]string]      `yaml:"command"`
		Env       map[string]string          `yaml:"env"`
		Files     []yamlfile.At[string]      `yaml:"files"`
		Archives  []yamlfile.At[string]      `yaml:"archives"`
		Resources yamlfile.At[yamlfile.Size] `yaml:"resources"`
		Partition string                     `yaml:"partition"`
	} `yaml:"master"`
}

// File is an application file that has been read and checked.
type File struct {
	After cli.After // which only a cluster can turn into ids

	path       string
	submission client.Submission
	uploads    []upload
}

// upload is a file of the master whose content is at a path here.
type upload struct {
	launch.File
	path string
}

// Load reads an application file. For an unmanaged application, its master and max_attempts are not used.
// Every error is a [*yamlfile.Error].
func Load(path string, unmanaged bool) (*File, error) {
	d := document{Name: strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)), KeepContainers: true}
	d.Master.Resources.Value = resource.Size{Memory: resource.GiB, VCores: resource.Core}
	if err := yamlfile.Load(path, &d); err != nil {
		return nil, err
	}
	switch {
	case d.Priority.Value < 0:
		return nil, yamlfile.Errorf(path, d.Priority.Line, "priority must be 0 or more, not %d", d.Priority.Value)
	case d.MaxAttempts.Line != 0 && d.MaxAttempts.Value < 1:
		return nil, yamlfile.Errorf(path, d.MaxAttempts.Line, "max_attempts must be 1 or more, not %d", d.MaxAttempts.Value)
	}
	f := &File{path: path, submission: client.Submission{
		Name: d.Name, Queue: d.Queue, Priority: d.Priority.Value, Tags: d.Tags,
		DropContainers: !d.KeepContainers, Unmanaged: unmanaged, Pack: d.Pack,
		FailureWindow: d.FailureWindow, MaxLifetime: d.MaxLifetime, StartDeadline: d.StartDeadline,
	}}
	if d.Begin.Line != 0 {
		cli.WarnOfZone()
		begin, err := cli.ParseFuture(d.Begin.Value, time.Now())
		if err != nil {
			return nil, yamlfile.Errorf(path, d.Begin.Line, "begin: %w", err)
		}
		f.submission.Begin = begin
	}
	if err := cmp.Or(f.addApps("after", d.After, &f.After.Succeeded), f.addApps("after_any", d.AfterAny, &f.After.Ended)); err != nil {
		return nil, err
	}
	if unmanaged {
		return f, f.check()
	}
	if len(d.Master.Command.Value) == 0 {
		return nil, yamlfile.Errorf(path, d.Master.Command.Line, "master.command is missing; give it as a list, such as [./wordcount, --top, 10]")
	}
	if size := d.Master.Resources; size.Value.Memory == 0 || size.Value.VCores == 0 {
		return nil, yamlfile.Errorf(path, size.Line, "master.resources: a master needs some memory and some vcores, not %s", size.Value)
	}
	f.submission.MaxAttempts = d.MaxAttempts.Value
	f.submission.Master = &client.Master{
		Resources: d.Master.Resources.Value,
		Launch:    launch.Spec{Command: d.Master.Command.Value, Env: d.Master.Env},
		Partition: d.Master.Partition,
	}
	taken := map[string]bool{}
	if err := cmp.Or(f.addFiles("files", d.Master.Files, taken), f.addFiles("archives", d.Master.Archives, taken)); err != nil {
		return nil, err
	}
	return f, f.check()
}

// check applies the cluster's rules of form, so that nothing is uploaded for a file that it would refuse.
func (f *File) check() error {
	s := f.submission
	request := &weftv1.SubmitRequest{
		SubmissionId: uuid.Nil.String(), Name: s.Name, Queue: s.Queue, Priority: s.Priority, Tags: s.Tags,
		MaxAttempts: s.MaxAttempts, Unmanaged: s.Unmanaged,
		FailureWindowMs: s.FailureWindow.Milliseconds(), MaxLifetimeMs: s.MaxLifetime.Milliseconds(), StartDeadlineMs: s.StartDeadline.Milliseconds(),
	}
	if s.Master != nil {
		request.Master = &weftv1.Master{Resources: s.Master.Resources.Proto(), Launch: s.Master.Launch.Proto(), Partition: s.Master.Partition}
	}
	if err := check.Submit(request); err != nil {
		return &yamlfile.Error{File: f.path, Err: err}
	}
	return nil
}

func (f *File) addApps(key string, written []yamlfile.At[string], apps *cli.AppsFlag) error {
	for _, app := range written {
		if err := apps.Set(app.Value); err != nil {
			return yamlfile.Errorf(f.path, app.Line, "%s: %w", key, err)
		}
	}
	return nil
}

func (f *File) addFiles(key string, origins []yamlfile.At[string], taken map[string]bool) error {
	for _, from := range origins {
		file, err := launch.FileFrom(from.Value, key == "archives")
		if err != nil {
			return yamlfile.Errorf(f.path, from.Line, "master.%s: %w", key, err)
		}
		path := from.Value
		if !filepath.IsAbs(path) {
			path = filepath.Join(filepath.Dir(f.path), path)
		}
		if spec := &f.submission.Master.Launch; file.Source != "" {
			spec.Files = append(spec.Files, file)
		} else if info, err := os.Stat(path); err != nil {
			return yamlfile.Errorf(f.path, from.Line, "master.%s, which are relative to this file: %w", key, err)
		} else if !info.Mode().IsRegular() {
			return yamlfile.Errorf(f.path, from.Line, "master.%s: %q is not a regular file; pack what a folder holds into a tar or zip file, for master.archives", key, from.Value)
		} else {
			f.uploads = append(f.uploads, upload{file, path})
		}
		if taken[file.Name] {
			return yamlfile.Errorf(f.path, from.Line, "master.%s: two would be %q in the master's folder; rename one", key, file.Name)
		}
		taken[file.Name] = true
	}
	return nil
}

// Upload stores the master's files, and returns the submission that starts the application.
func (f *File) Upload(ctx context.Context, c *client.Client) (client.Submission, error) {
	submission := f.submission
	if submission.Master != nil {
		master := *submission.Master
		for _, upload := range f.uploads {
			file, err := c.UploadFile(ctx, upload.path)
			if err != nil {
				return client.Submission{}, err
			}
			file.Name, file.Archive = upload.Name, upload.Archive
			master.Launch.Files = append(master.Launch.Files, file)
		}
		submission.Master = &master
	}
	return submission, nil
}
