package host

import (
	"io"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// NewLogger returns a log of one line an entry. So that no caller can fill a disk through it, it keeps
// the first 100 entries a second that have the same message, and one in 100 after that.
func NewLogger(w io.Writer, level zapcore.Level) *zap.Logger {
	format := zap.NewDevelopmentEncoderConfig()
	format.ConsoleSeparator = " "
	core := zapcore.NewCore(zapcore.NewConsoleEncoder(format), zapcore.Lock(zapcore.AddSync(w)), level)
	return zap.New(zapcore.NewSamplerWithOptions(core, time.Second, 100, 100))
}
