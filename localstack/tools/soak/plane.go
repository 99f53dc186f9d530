package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/localstack/internal/inject"
)

// A plane is countersign-local on one data folder, through all its deaths.
type plane struct {
	account
	orgs []string
	// fail ends the soak.
	fail func(error)

	process atomic.Pointer[process] // nil while it is down
	orders  atomic.Int64
	// firstStrike holds, by ID, the channel that an order's first strike closes.
	firstStrike sync.Map
	callsStruck atomic.Int64
}

type process struct {
	*exec.Cmd
	url    *url.URL
	orders io.Writer
	ended  chan struct{}
}

// start's process outlives ctx, which may be only one stage's. It lasts until kill.
func (p *plane) start(ctx context.Context, program string) error {
	args := []string{"--data", "data"}
	for _, org := range p.orgs {
		args = append(args, "--org", org)
	}
	log, err := os.OpenFile(p.path("log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	running := &process{Cmd: p.program(context.WithoutCancel(ctx), program, args...), ended: make(chan struct{})}
	running.Stderr = log
	if running.orders, err = running.StdinPipe(); err != nil {
		return err
	}
	stdout, err := running.StdoutPipe()
	if err == nil {
		err = running.Start()
	}
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = running.Process.Kill() })() // only while it starts
	lines := bufio.NewScanner(stdout)
	if !lines.Scan() {
		return fmt.Errorf("countersign-local did not start (%v); see %s", running.Wait(), log.Name())
	}
	running.url, err = url.Parse(lines.Text())
	p.process.Store(running)
	go p.watch(running, lines)
	return err
}

// watch counts a process's strikes until it ends.
func (p *plane) watch(running *process, lines *bufio.Scanner) {
	for lines.Scan() {
		p.callsStruck.Add(1)
		id, _ := strconv.Atoi(lines.Text())
		if first, waiting := p.firstStrike.LoadAndDelete(id); waiting {
			close(first.(chan struct{}))
		}
	}
	err := running.Wait()
	if p.process.CompareAndSwap(running, nil) {
		p.fail(fmt.Errorf("countersign-local ended by itself (%v); see %s", err, p.path("log")))
	}
	close(running.ended)
}

// kill sends SIGKILL, and returns once the process is gone.
func (p *plane) kill() {
	if running := p.process.Swap(nil); running != nil {
		_ = running.Process.Kill()
		<-running.ended
	}
}

// send returns a channel that the order's first strike closes.
func (p *plane) send(o inject.Order) (<-chan struct{}, error) {
	running, first := p.process.Load(), make(chan struct{})
	if running == nil {
		return nil, errors.New("countersign-local is not running")
	}
	o.ID = int(p.orders.Add(1))
	p.firstStrike.Store(o.ID, first)
	line, err := json.Marshal(o)
	if err == nil {
		_, err = running.orders.Write(append(line, '\n'))
	}
	return first, err
}

// order reports whether o struck a call before its time ran out.
func (p *plane) order(ctx context.Context, o inject.Order) (struck bool, err error) {
	first, err := p.send(o)
	if err != nil {
		return false, err
	}
	select {
	case <-first:
		return true, nil
	case <-time.After(time.Until(o.Until)):
		return false, nil
	case <-ctx.Done():
		return false, context.Cause(ctx)
	}
}
