// Pygen is the plugin with which buf writes the public messages for Python: one module, and its type stubs.
// It stands in for protoc, so that `make generate` needs only Go, and the module works with any recent protobuf runtime.
package main

import (
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/compiler/protogen"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/pluginpb"
)

const header = `# Code generated from schemas/weft/v1 by "make generate". DO NOT EDIT.
# ruff: noqa
# fmt: off
"""The messages of Weft's protocol."""
`

const moduleStart = `
from google.protobuf import descriptor_pool as _pool, timestamp_pb2 as _timestamp
from google.protobuf.internal import builder as _builder


def _add(file):
    _builder.BuildTopDescriptorsAndMessages(_pool.Default().AddSerializedFile(file), __name__, globals())

`

const stubStart = `
import builtins as _b
from collections.abc import Iterable as _Iterable, Mapping as _Mapping

from google.protobuf.internal import containers as _c
from google.protobuf.internal.enum_type_wrapper import _EnumTypeWrapper
from google.protobuf.message import Message as _Message
from google.protobuf.timestamp_pb2 import Timestamp as _Timestamp`

// keywords are those of Python that could name a field. Such a field is read with getattr.
var keywords = []string{"as", "async", "class", "def", "from", "global", "import", "in", "is", "pass", "return", "with"}

func main() { protogen.Options{}.Run(generate) }

func generate(plugin *protogen.Plugin) error {
	plugin.SupportedFeatures = uint64(pluginpb.CodeGeneratorResponse_FEATURE_PROTO3_OPTIONAL)
	module, stub := plugin.NewGeneratedFile("messages.py", ""), plugin.NewGeneratedFile("messages.pyi", "")
	module.P(header, moduleStart)
	stub.P(header, stubStart)
	for _, file := range plugin.Files { // each comes after its imports
		if file.Desc.Package() != "weft.v1" || file.Desc.Path() == "weft/v1/node.proto" {
			continue
		}
		bare := proto.CloneOf(file.Proto)
		bare.SourceCodeInfo, bare.Options = nil, nil
		bare.ProtoReflect().SetUnknown(nil) // buf's own notes
		if err := writeDescriptor(module, bare); err != nil {
			return err
		}
		for _, message := range file.Messages {
			stub.P()
			writeMessage(stub, message, "")
		}
	}
	return nil
}

func writeDescriptor(out *protogen.GeneratedFile, file *descriptorpb.FileDescriptorProto) error {
	data, err := proto.MarshalOptions{Deterministic: true}.Marshal(file)
	var literal strings.Builder
	for _, c := range data {
		if c < ' ' || c > '~' || c == '"' || c == '\\' {
			fmt.Fprintf(&literal, `\x%02x`, c)
		} else {
			literal.WriteByte(c)
		}
	}
	out.P("# ", file.GetName(), "\n_add(b\"", literal.String(), `")`)
	return err
}

func writeMessage(out *protogen.GeneratedFile, message *protogen.Message, outer string) {
	indent := outer + "    "
	out.P(outer, "class ", message.Desc.Name(), "(_Message):")
	writeComment(out, message.Comments, indent)
	for _, enum := range message.Enums {
		out.P(indent, enum.Desc.Name(), ": _EnumTypeWrapper[_b.int]")
		for _, value := range enum.Values {
			out.P(indent, value.Desc.Name(), ": _b.int")
			writeComment(out, value.Comments, indent)
		}
	}
	for _, nested := range message.Messages {
		if !nested.Desc.IsMapEntry() {
			writeMessage(out, nested, indent)
		}
	}
	parameters := ""
	for _, field := range message.Fields {
		name := string(field.Desc.Name())
		if slices.Contains(keywords, name) {
			continue
		}
		held, given := fieldTypes(field.Desc)
		out.P(indent, name, ": ", held)
		writeComment(out, field.Comments, indent)
		parameters += fmt.Sprintf(", %s: %s | None = ...", name, given)
	}
	if parameters != "" {
		parameters = ", *" + parameters
	}
	out.P(indent, "def __init__(self", parameters, ") -> None: ...")
}

func writeComment(out *protogen.GeneratedFile, comments protogen.CommentSet, indent string) {
	text := strings.Join(strings.Fields(string(comments.Leading)), " ")
	out.P(indent, `"""`, strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(text), `"""`)
}

// fieldTypes returns the type that a message holds a field as, and the type that its constructor takes.
func fieldTypes(field protoreflect.FieldDescriptor) (held, given string) {
	switch item := itemType(field); {
	case field.IsMap():
		pair, container := "["+itemType(field.MapKey())+", "+itemType(field.MapValue())+"]", "_c.ScalarMap"
		if field.MapValue().Message() != nil {
			container = "_c.MessageMap"
		}
		return container + pair, "_Mapping" + pair
	case field.IsList() && field.Message() != nil:
		return "_c.RepeatedCompositeFieldContainer[" + item + "]", "_Iterable[" + item + "]"
	case field.IsList():
		return "_c.RepeatedScalarFieldContainer[" + item + "]", "_Iterable[" + item + "]"
	default:
		return item, item
	}
}

// itemType names built-in types by their module, since a field such as bytes would hide them.
func itemType(field protoreflect.FieldDescriptor) string {
	switch field.Kind() {
	case protoreflect.MessageKind:
		if field.Message().FullName() == "google.protobuf.Timestamp" {
			return "_Timestamp"
		}
		return strings.TrimPrefix(string(field.Message().FullName()), "weft.v1.")
	case protoreflect.StringKind:
		return "_b.str"
	case protoreflect.BytesKind:
		return "_b.bytes"
	case protoreflect.BoolKind:
		return "_b.bool"
	case protoreflect.DoubleKind, protoreflect.FloatKind:
		return "_b.float"
	default:
		return "_b.int"
	}
}
