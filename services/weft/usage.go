package main

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/weftrm/weft/services/weft/internal/cli"
)

// Cobra's errors have no types, so they are known by their words.
const (
	argumentCount = `^(?:accepts|requires) .* arg\(s\), (?:only )?received (\d+)$`
	flagGroup     = `flags in the group \[([^\]]+)\] (is required|are set they must|are set none of the others can be; \[([^\]]+)\])`
)

// usageMessage words a fault that cobra has found in a command line.
func usageMessage(cmd *cobra.Command, err error) string {
	text := cli.Message(err)
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		cause := invalid.Unwrap().Error()
		if number, ok := errors.Unwrap(invalid).(*strconv.NumError); ok { //nolint:errorlint // a wrapped one has been put in words
			cause = numberFault(invalid.GetFlag(), number)
		}
		return fmt.Sprintf("--%s %.80q: %s", invalid.GetFlag().Name, invalid.GetValue(), cause)
	}
	if match := regexp.MustCompile(argumentCount).FindStringSubmatch(text); match != nil {
		return fmt.Sprintf("wrong number of arguments (%s); the usage is: %s", match[1], strings.TrimSuffix(cmd.UseLine(), " [flags]"))
	}
	flags := func(names, joint string) string { return "--" + strings.ReplaceAll(names, " ", " "+joint+" --") }
	switch match := regexp.MustCompile(flagGroup).FindStringSubmatch(text); {
	case match == nil:
		return text
	case match[2] == "is required":
		return "give " + flags(match[1], "or")
	case match[3] == "":
		return flags(match[1], "and") + " must be given together"
	default:
		return flags(match[3], "and") + " cannot be given together"
	}
}

func numberFault(flag *pflag.Flag, err *strconv.NumError) string {
	switch {
	case flag.Value.Type() == "bool":
		return "give true or false"
	case errors.Is(err, strconv.ErrRange):
		return "the number is too large"
	case strings.HasPrefix(flag.Value.Type(), "uint"):
		return "give a whole number, 0 or more"
	}
	return "give a whole number"
}
