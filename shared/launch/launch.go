// Package launch owns the description of what a container runs.
package launch

import (
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
)

// ChunkSize is the size of the pieces in which files are uploaded and downloaded.
const ChunkSize = 512 << 10

// Spec says how to start a container's process. Its strings reach the process byte for byte.
type Spec struct {
	Command []string          // the program and its arguments; no shell sees them
	Env     map[string]string // on top of the node's PATH
	Files   []File            // put in the container's own folder
	Cwd     string            // an absolute path to run in; by default, the container's own folder
	Timeout time.Duration     // it is stopped when it has run for this long; 0 is never
	Image   string            // a Docker image to run in
	Outputs []string          // patterns of the files in its folder that are kept when it ends

	// NodeBinary runs the node's own weft binary, with all of Command as its arguments.
	NodeBinary bool
	// KeepStdout says that its standard output is data, and not a log: it is stored whole before its end is
	// reported, or it fails.
	KeepStdout bool
	// AppFolder gives it its application's folder on the node, as WEFT_APP_DIR. That lasts until the application
	// ends. Until then a drain waits for the node, and the master hears when the node changes.
	AppFolder bool
	// Port gives it a TCP port that is free on its node, as WEFT_PORT.
	Port bool
	// Attached makes its process start when its user calls the client's AttachProcess, which must be within 2 minutes. Its
	// input and output are that stream's, and are not stored. A batch does not replace such a task if it is lost or preempted.
	Attached bool
	// Requeue lets it ask to be run again, by making the file that WEFT_REQUEUE_FILE names before it ends. It is then
	// replaced as one that was preempted is. WEFT_RESTART_COUNT says how often its task has been replaced.
	Requeue bool
}

// Instance is what sets one container of an ask apart from the others.
type Instance struct {
	Command []string          // if not empty, it replaces the spec's
	Env     map[string]string // on top of the spec's
	Cwd     string            // if not empty, it replaces the spec's
	Outputs []string          // if not empty, they replace the spec's, which must have some
}

// File names content that the application's user has uploaded, or that the node can read.
type File struct {
	Name       string // its path in the container's folder
	SHA256     string // in lower-case hexadecimal
	Size       int64
	Executable bool
	Archive    bool      // a tar, tar.gz or zip file, unpacked into a folder called Name
	Source     string    // in place of an upload, the file:// or hdfs:// URL of a file or a folder, which the node reads with the user's rights
	ModTime    time.Time // that its copy gets; by default, that of the Source, or else when the copy is made

	// Pattern is for an Archive with a Source: a regular expression. Only the entries whose whole name matches are
	// unpacked, and the archive itself is put beside them, under the name that its Source has.
	Pattern string
	// SourceModTime makes the container fail unless it is the time of its Source's last change, to the millisecond.
	SourceModTime time.Time
	// ReadOnly says that the container does not write to it, so the node may give many containers one copy, which none can change.
	ReadOnly bool
}

// Proto returns the spec as it is sent. A nil spec gives nil.
func (s *Spec) Proto() *weftv1.Launch {
	if s == nil {
		return nil
	}
	l := &weftv1.Launch{Command: s.Command, Env: s.Env, Outputs: s.Outputs}
	for _, f := range s.Files {
		l.Files = append(l.Files, f.Proto())
	}
	if s.Timeout != 0 {
		l.TimeoutMs = new((s.Timeout + time.Millisecond - 1).Milliseconds())
	}
	if s.Image != "" {
		l.Image = new(s.Image)
	}
	if s.Cwd != "" {
		l.Cwd = new(s.Cwd)
	}
	if s.NodeBinary {
		l.NodeBinary = new(true)
	}
	if s.KeepStdout {
		l.KeepStdout = new(true)
	}
	if s.Attached {
		l.Attached = new(true)
	}
	if s.Requeue {
		l.Requeue = new(true)
	}
	if s.AppFolder {
		l.AppFolder = new(true)
	}
	if s.Port {
		l.Port = new(true)
	}
	return l
}

// FromProto reverses [Spec.Proto].
func FromProto(l *weftv1.Launch) Spec {
	s := Spec{
		Command: l.GetCommand(), Env: l.GetEnv(), Cwd: l.GetCwd(), Timeout: time.Duration(l.GetTimeoutMs()) * time.Millisecond,
		Image: l.GetImage(), Outputs: l.GetOutputs(), NodeBinary: l.GetNodeBinary(), KeepStdout: l.GetKeepStdout(), AppFolder: l.GetAppFolder(),
		Port: l.GetPort(), Attached: l.GetAttached(), Requeue: l.GetRequeue(),
	}
	for _, f := range l.GetFiles() {
		s.Files = append(s.Files, FileFromProto(f))
	}
	return s
}

// InstanceFromProto reverses [Instance.Proto].
func InstanceFromProto(i *weftv1.Instance) Instance {
	return Instance{Command: i.GetCommand(), Env: i.GetEnv(), Cwd: i.GetCwd(), Outputs: i.GetOutputs()}
}

// Proto returns the instance as it is sent.
func (i Instance) Proto() *weftv1.Instance {
	sent := &weftv1.Instance{Command: i.Command, Env: i.Env, Outputs: i.Outputs}
	if i.Cwd != "" {
		sent.Cwd = new(i.Cwd)
	}
	return sent
}

// Proto returns the file as it is sent.
func (f File) Proto() *weftv1.File {
	sent := &weftv1.File{Name: &f.Name, Sha256: &f.SHA256, Size: &f.Size, Executable: &f.Executable}
	if f.Archive {
		sent.Archive = new(true)
	}
	if f.Source != "" {
		sent.Source = new(f.Source)
	}
	if f.Pattern != "" {
		sent.Pattern = new(f.Pattern)
	}
	if !f.ModTime.IsZero() {
		sent.ModifiedAt = timestamppb.New(f.ModTime)
	}
	if !f.SourceModTime.IsZero() {
		sent.SourceModifiedAt = timestamppb.New(f.SourceModTime)
	}
	if f.ReadOnly {
		sent.ReadOnly = new(true)
	}
	return sent
}

// FileFromProto reverses [File.Proto].
func FileFromProto(f *weftv1.File) File {
	file := File{
		Name: f.GetName(), SHA256: f.GetSha256(), Size: f.GetSize(), Executable: f.GetExecutable(), Archive: f.GetArchive(),
		Source: f.GetSource(), Pattern: f.GetPattern(), ReadOnly: f.GetReadOnly(),
	}
	if f.GetModifiedAt() != nil {
		file.ModTime = f.GetModifiedAt().AsTime()
	}
	if f.GetSourceModifiedAt() != nil {
		file.SourceModTime = f.GetSourceModifiedAt().AsTime()
	}
	return file
}
