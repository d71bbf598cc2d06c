version: "2"

run:
  build-tags: [heavy]

linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - forbidigo
    - gocritic
    - misspell
    - nolintlint
    - revive
    - rowserrcheck
    - unconvert
    - unparam
  settings:
    misspell:
      ignore-rules: [sufferage]
    errcheck:
      # Closing what was only read, or removing what is only litter.
      exclude-functions:
        - (io.Closer).Close
        - (io.ReadCloser).Close
        - (*os.File).Close
        - (*crypto/tls.Conn).Close
        - (*database/sql.Rows).Close
        - (*github.com/gofrs/flock.Flock).Close
        - (*sheaf/internal/blob.List).Close
        - (*sheaf/internal/journal.Lease).Close
        - os.Remove
    depguard:
      rules:
        # The scheduler and the worker's decisions do no I/O, and import only each other.
        pure:
          list-mode: strict
          files:
            - "**/policy/*.go"
            - "**/internal/{core,spec,wire,match,layout,mapping,units,tuning,forecast,swarm}/*.go"
            - "**/internal/{worker/state,broker/market,pilot/fleet}/*.go"
            - "!$test"
          allow:
            - cmp$
            - container/heap$
            - errors$
            - fmt$
            - iter$
            - maps$
            - math$
            - math/bits$
            - math/rand/v2$
            - sort$
            - path$
            - reflect$
            - regexp$
            - slices$
            - strconv$
            - strings$
            - time$
            - unicode
            - sheaf/policy$
            - sheaf/internal/forecast$
            - sheaf/internal/mapping$
            - sheaf/internal/layout$
            - sheaf/internal/match$
            - sheaf/internal/tuning$
            - sheaf/internal/units$
            - sheaf/internal/spec$
            - sheaf/internal/swarm$
            - sheaf/internal/wire$
            - github.com/RoaringBitmap/roaring/v2$
            - github.com/bits-and-blooms/bitset$
            - github.com/dustin/go-humanize
            - github.com/expr-lang/expr
            - gonum.org/v1/gonum/stat/distuv$
            - mvdan.cc/sh/v3/syntax$
        # Everything outside the server reaches it through its API.
        outside:
          files:
            - "**/{client,skeleton}/*.go"
            - "**/internal/{broker,pilot,web,cli,cli/*,clientx,display,private,worker,drmaa,gridengine,gridengine/request}/*.go"
            - "!$test"
          deny:
            - { pkg: sheaf/internal/core, desc: use the client }
            - { pkg: sheaf/internal/journal, desc: use the client }
            - { pkg: sheaf/internal/history, desc: use the client }
            - { pkg: sheaf/internal/ledger, desc: use the client }
            - { pkg: sheaf/internal/server/api, desc: use the client }
            - { pkg: sheaf/internal/server/grid, desc: use the client }
            - { pkg: sheaf/internal/server/store, desc: use the client }
        # The server's layers: its life, then api, grid and store. The compiler keeps the rest from importing those above.
        parts:
          files:
            - "**/internal/server/{activity,audit,build,contents,listen,metrics,present,results,settings,shield}/*.go"
            - "!$test"
          deny:
            - { pkg: sheaf/internal/server/grid, desc: the parts take what they need as arguments }
            - { pkg: sheaf/internal/server/store, desc: the parts take what they need as arguments }
        shell:
          files:
            - "**/internal/server/{grid,store,build,present,results,contents}/*.go"
            - "!$test"
          deny:
            - { pkg: net/http, desc: requests belong to package api }
        stores:
          files:
            - "**/internal/{blob,bus,cluster,history,journal,ledger,proc,replica,trust}/*.go"
            - "!$test"
          deny:
            - { pkg: sheaf/client, desc: imports point inward }
            - { pkg: sheaf/internal/server, desc: imports point inward }
            - { pkg: sheaf/internal/worker, desc: imports point inward }
            - { pkg: sheaf/internal/cli, desc: imports point inward }
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^time\.(Now|Since|Until|Sleep|After|AfterFunc|Tick|NewTimer|NewTicker)$
          msg: pure packages are told the time
        - pattern: ^(fmt\.Print.*|print|println)$
          msg: pure packages do no I/O
        - pattern: ^rand\.(N|Int.*|Uint.*|Float.*|Perm|Shuffle|NormFloat64|ExpFloat64)$
          msg: pure packages use a seeded generator
  exclusions:
    rules:
      - linters: [forbidigo]
        path-except: ^(policy|internal/(core|spec|wire|match|layout|mapping|units|tuning|forecast|swarm|worker/state|broker/market|pilot/fleet))/
      - linters: [revive]
        path: ^cmd/libdrmaa/
        text: underscores # the names are the standard's
      - linters: [forbidigo]
        path: _test\.go$

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
