// Command rpc calls the gateway at $GATEWAY, with $DEVICE as its token, and prints the HTTP status and the body.
//
//	rpc METHOD [PARAMS]
//	rpc /health
package main

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
)

func main() {
	if err := call(os.Args[1], append(os.Args, "{}")[2]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func call(method, params string) error {
	verb, path, body := http.MethodGet, method, ""
	if !strings.HasPrefix(method, "/") {
		verb, path = http.MethodPost, "/rpc"
		body = fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":%s}`, method, params)
	}
	req, err := http.NewRequest(verb, os.Getenv("GATEWAY")+path, strings.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/json")
	if token := os.Getenv("DEVICE"); token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	res, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer res.Body.Close()
	answer, err := io.ReadAll(res.Body)
	fmt.Printf("%d %s", res.StatusCode, answer)
	return err
}
