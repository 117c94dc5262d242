package fuzztest

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"google.golang.org/protobuf/reflect/protoreflect"
)

// Script reads a fuzzer's bytes as choices. Changing the bytes of an encoded message mostly makes it
// unreadable, whereas changing a choice gives another message that is nearly right.
type Script struct {
	Choices []byte
	Words   []string // that mean something to the code under test
}

// AddScripts adds seeds of random choices, the same ones each time.
func AddScripts(f *testing.F, count, length int) {
	f.Helper()
	random := rand.NewChaCha8([32]byte{})
	for range count {
		choices := make([]byte, length)
		_, _ = random.Read(choices) // it cannot fail
		f.Add(choices)
	}
}

// Below returns the next choice, or 0 if there are no more.
func (s *Script) Below(n int) int {
	if len(s.Choices) == 0 {
		return 0
	}
	choice := int(s.Choices[0])
	s.Choices = s.Choices[1:]
	return choice % n
}

// Pick returns one of the options.
func Pick[T any](s *Script, options ...T) T { return options[s.Below(len(options))] }

// Damage changes up to three fields of a message, at any depth.
func (s *Script) Damage(m protoreflect.Message) {
	for range Pick(s, 0, 0, 1, 1, 2, 3) {
		s.change(m)
	}
}

func (s *Script) change(m protoreflect.Message) {
	fields := m.Descriptor().Fields()
	field := fields.Get(s.Below(fields.Len()))
	switch {
	case s.Below(8) == 0:
		m.Clear(field)
	case field.IsMap():
		entries := m.Mutable(field).Map()
		entries.Set(protoreflect.ValueOfString(s.word()).MapKey(), s.value(entries.NewValue()))
	case field.IsList():
		list := m.Mutable(field).List()
		i := s.Below(list.Len() + 1)
		if i == list.Len() {
			list.Append(list.NewElement())
		}
		list.Set(i, s.value(list.Get(i)))
	case field.Message() != nil:
		s.change(m.Mutable(field).Message())
	default:
		m.Set(field, s.value(m.Get(field)))
	}
}

func (s *Script) value(old protoreflect.Value) protoreflect.Value {
	switch old.Interface().(type) {
	case protoreflect.Message:
		s.change(old.Message())
		return old
	case bool:
		return protoreflect.ValueOfBool(!old.Bool())
	case string:
		return protoreflect.ValueOfString(s.word())
	case []byte:
		return protoreflect.ValueOfBytes([]byte(s.word()))
	case protoreflect.EnumNumber:
		return protoreflect.ValueOfEnum(protoreflect.EnumNumber(s.number()))
	case int32:
		return protoreflect.ValueOfInt32(int32(s.number()))
	case int64:
		return protoreflect.ValueOfInt64(s.number())
	case uint32:
		return protoreflect.ValueOfUint32(uint32(s.number()))
	case uint64:
		return protoreflect.ValueOfUint64(uint64(s.number()))
	case float64:
		return protoreflect.ValueOfFloat64(Pick(s, float64(s.number()), 0.001, 0.5, 1e-300, 1e9, math.NaN(), math.Inf(1)))
	}
	panic("fuzztest cannot change the value " + old.String())
}

func (s *Script) number() int64 {
	if small := s.Below(12); small < 8 {
		return int64(small)
	}
	return Pick[int64](s, -1, 50, 100, 1024, 4096, 10_000, 1_000_000, math.MaxInt32, math.MinInt32, 1<<40, math.MaxInt64, math.MinInt64)
}

func (s *Script) word() string {
	if s.Below(4) > 0 {
		return Pick(s, s.Words...)
	}
	text := make([]byte, s.Below(6))
	for i := range text {
		text[i] = byte(s.Below(256))
	}
	return strings.ToValidUTF8(string(text), "é")
}
