version: "2"

run:
  timeout: 10m
  build-tags: [soak]

linters:
  default: standard
  enable:
    - bidichk # invisible characters that make code read differently than it runs
    - bodyclose
    - copyloopvar
    - durationcheck
    - errorlint # a wrapped error must still be recognised
    - gocheckcompilerdirectives
    - lll
    - nilnesserr # returning the wrong, nil, error passes a failed check
    - nolintlint
    - unconvert
  settings:
    errcheck:
      exclude-functions:
        # Nothing can be done when a terminal or an HTTP client has gone.
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
        - (net/http.ResponseWriter).Write
        - io.WriteString(net/http.ResponseWriter)
        - (io.ReadCloser).Close
    errorlint:
      errorf: false # %v keeps a cause out of an error's API on purpose
    lll:
      line-length: 140
      tab-width: 1
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    rules:
      # Clean-up only. The Close that ends a write is called, and checked, in line.
      - linters: [errcheck]
        source: '^\s*defer .*\.(Close|Remove|RemoveAll|Rollback|Unlock)\('
      - linters: [errcheck]
        path: _test\.go
        text: '\.(Close|Remove|RemoveAll|Kill)` is not checked'

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
