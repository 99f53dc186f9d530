// There is no Go here. This keeps `go test ./...` out of node_modules, where a package ships some.
module browser
