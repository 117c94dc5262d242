version: "2"

run:
  build-tags: [docker, install, lab, vm, yarn]

formatters:
  enable: [gofumpt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/weftrm/weft]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

linters:
  default: standard
  enable:
    - bidichk
    - containedctx
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - exhaustive
    - funlen
    - gocheckcompilerdirectives
    - gocognit
    - gocritic
    - gosec
    - intrange
    - makezero
    - misspell
    - modernize
    - nilnesserr
    - nolintlint
    - reassign
    - revive
    - thelper
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign

  exclusions:
    presets: [std-error-handling] # Close, Remove and printing

  settings:
    exhaustive:
      default-signifies-exhaustive: true
    funlen:
      lines: 80
      statements: 60
    gocognit:
      min-complexity: 35
    gosec:
      excludes:
        - G104 # errcheck does this
        - G115 # amounts are bounded where they enter
        - G204 # to run what users name is the job
        - G304 # and so is to open it
        - G404 # jitter and seeded tests need no secure randomness
        - G602 # it cannot see the bounds of a loop over an array
        - G702 # G204 again, by taint
        - G703 # G304 again, by taint
    modernize:
      disable: [stringsbuilder] # it fires on every short loop of a test
    nolintlint:
      require-explanation: true
      require-specific: true
    thelper:
      test: {begin: false}
      benchmark: {begin: false}
      tb: {begin: false, name: false}

    # Imports point one way: weft, a service, services/internal, shared, schemas.
    depguard:
      rules:
        schemas:
          files: ["${base-path}/schemas/**"]
          deny:
            - {pkg: github.com/weftrm/weft/shared, desc: schemas import nothing of Weft's}
            - {pkg: github.com/weftrm/weft/services, desc: schemas import nothing of Weft's}
        public:
          files:
            - "${base-path}/shared/**"
            - "${base-path}/internal/**"
            - "${base-path}/docs/**"
            - "${base-path}/tests/**"
          list-mode: lax
          deny:
            - {pkg: github.com/weftrm/weft/services, desc: use only shared/ and the public schemas}
            - {pkg: github.com/weftrm/weft/schemas/journal, desc: "the journal is stored data, not API"}
        services:
          files:
            - "${base-path}/services/**"
            - "!${base-path}/services/weft/**"
            - "!${base-path}/services/internal/testkit/servicetest/**" # it runs several services in one test
          list-mode: lax
          # Go itself keeps each internal/ to the service that it is in.
          allow:
            - github.com/weftrm/weft/services/internal/
            - github.com/weftrm/weft/services/appmaster/internal/
            - github.com/weftrm/weft/services/clientapi/internal/
            - github.com/weftrm/weft/services/historywriter/internal/
            - github.com/weftrm/weft/services/nodemanager/internal/
            - github.com/weftrm/weft/services/resourcetracker/internal/
            - github.com/weftrm/weft/services/scheduler/internal/
            - github.com/weftrm/weft/services/web/internal/
            - github.com/weftrm/weft/services/web/pages$
            - github.com/weftrm/weft/services/yarn/
            - github.com/weftrm/weft/services/scheduler/sim/
            - github.com/weftrm/weft/services/scheduler/sim$
          deny:
            - {pkg: github.com/weftrm/weft/services/, desc: services meet only on NATS}
        testkit:
          files: ["${base-path}/services/**", "!$test", "!${base-path}/services/internal/testkit/**"]
          deny:
            - {pkg: github.com/weftrm/weft/services/internal/testkit, desc: only tests use the test kit}
        fx:
          files:
            - $all
            - "!**/module.go"
            - "!${base-path}/services/internal/service/host/**"
            - "!${base-path}/services/weft/internal/dev/**"
          deny:
            - {pkg: go.uber.org/fx, desc: "constructors take plain values; wire them in module.go"}
