package config_test

import (
	"reflect"
	"testing"

	"github.com/weftrm/weft/services/internal/config"
)

func TestStatedDefaultsAreTheRealOnes(t *testing.T) {
	needed := map[string]string{"url": "nats://127.0.0.1:4222", "yarn.host": "127.0.0.1"} // without a host, yarn is not read
	load := func(overrides ...config.Override) config.Config {
		for _, s := range config.Settings() {
			if text := needed[s.Key]; text != "" {
				overrides = append(overrides, config.Override{Setting: s, Source: "test", Text: text})
			}
		}
		cfg, err := config.Sources{Overrides: overrides}.Load()
		if err != nil {
			t.Fatal(err)
		}
		cfg.Storage.Fixed = config.FixedSizes{} // which records only that a size was given
		return cfg
	}
	plain := load()
	for _, s := range config.Settings() {
		if s.Meaning == "" || s.Default != "" && s.Unset != "" {
			t.Errorf("%s needs a help tag, and may have only one of default and unset", s.Key)
		}
		if s.Default != "" && !reflect.DeepEqual(load(config.Override{Setting: s, Source: "test", Text: s.Default}), plain) {
			t.Errorf("the default of %s is not %s", s.Key, s.Default)
		}
	}
}
