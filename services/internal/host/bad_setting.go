package host

import "errors"

type badSetting struct{ error }

func (e badSetting) Unwrap() error { return e.error }

// BadSetting marks an error that only a change to the settings, or to a file that they name, can mend. The process
// then exits with 2, and systemd does not start it again. So it is not for what may pass, such as a port that is in
// use or a disk that is not mounted yet. It returns nil for nil.
func BadSetting(err error) error {
	if err == nil {
		return nil
	}
	return badSetting{err}
}

// IsBadSetting reports whether err, or any error that it wraps, came from [BadSetting].
func IsBadSetting(err error) bool {
	_, bad := errors.AsType[badSetting](err)
	return bad
}
