package client

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"mime"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/shared/saved"
	"github.com/countersign/countersign/shared/wire"
)

const (
	maxResponse = 8 << 20 // Lambda can't send more than 6 MB
	maxAttempts = 3
	maxWait     = 5 * time.Second
)

// Unreachable reports that the control plane itself gave no answer. A write may
// have been applied all the same.
type Unreachable struct {
	URL string
	// Status is that of whatever answered in its place, or 0.
	Status int
	Cause  error
}

func (e *Unreachable) Error() string {
	return fmt.Sprintf("can't reach the control plane at %s: %v", e.URL, e.Cause)
}

func (e *Unreachable) Unwrap() error { return e.Cause }

// A WrongAnswer is one that the API gave, and that is not what was asked for or contradicts what it signed.
type WrongAnswer string

func (e WrongAnswer) Error() string { return string(e) }

// WrongAnswerf returns a [WrongAnswer].
func WrongAnswerf(format string, args ...any) error { return WrongAnswer(fmt.Sprintf(format, args...)) }

// Status returns the HTTP status behind err, or 0.
func Status(err error) int {
	if problem, ok := errors.AsType[*wire.Problem](err); ok {
		return problem.Status
	}
	if unreachable, ok := errors.AsType[*Unreachable](err); ok {
		return unreachable.Status
	}
	return 0
}

// TurnedAway reports a refusal by the control plane itself, which waiting won't cure.
func TurnedAway(err error) bool {
	problem, ok := errors.AsType[*wire.Problem](err)
	return ok && !Transient(problem.Status)
}

// HasCode reports whether err is a refusal with one of these codes.
func HasCode(err error, codes ...wire.Code) bool {
	problem, ok := errors.AsType[*wire.Problem](err)
	return ok && slices.Contains(codes, problem.Code)
}

// Transient reports whether a status says that the same request may succeed later.
func Transient(status int) bool {
	return status >= 500 || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout
}

type request struct {
	method, path string
	mediaType    string
	body         []byte
	// once marks a request that would make a second thing if it were applied twice.
	once bool
	// secret is kept out of errors, as the token is.
	secret string
}

type response struct {
	status int
	header http.Header
	body   []byte
}

func (c *Client) retry(ctx context.Context, req request) (response, error) {
	for attempt := 1; ; attempt++ {
		resp, err := c.attempt(ctx, req)
		if err == nil || attempt == maxAttempts || !retryable(req, err) {
			return resp, err
		}
		wait := c.backoff*time.Duration(attempt) + rand.N(c.backoff)
		if seconds, _ := strconv.ParseInt(resp.header.Get("Retry-After"), 10, 32); seconds > 0 {
			wait += min(time.Duration(seconds)*time.Second, maxWait)
		}
		select {
		case <-ctx.Done():
			return resp, err
		case <-time.After(wait):
		}
	}
}

func retryable(req request, err error) bool {
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		return false // the user has waited long enough
	}
	status := Status(err)
	if req.once {
		op, ok := errors.AsType[*net.OpError](err)
		return status == http.StatusTooManyRequests || ok && op.Op == "dial"
	}
	return status == 0 || Transient(status)
}

func (c *Client) attempt(ctx context.Context, req request) (response, error) {
	r, err := http.NewRequestWithContext(ctx, req.method, c.url+req.path, bytes.NewReader(req.body))
	if err != nil {
		return response{}, err
	}
	r.Header.Set("User-Agent", "countersign")
	if req.mediaType != "" {
		r.Header.Set("Content-Type", req.mediaType)
	}
	if c.token != "" {
		r.Header.Set("Authorization", "Bearer "+c.token)
	}
	answer, err := c.http.Do(r)
	if err != nil {
		if wrapper, ok := errors.AsType[*url.Error](err); ok {
			err = wrapper.Err
		}
		if errors.Is(err, io.EOF) {
			err = errors.New("the connection closed before an answer came")
		}
		return response{}, &Unreachable{c.url, 0, blameClock(err)}
	}
	defer answer.Body.Close()
	c.readClock(answer.Header)
	resp := response{status: answer.StatusCode, header: answer.Header}
	resp.body, err = io.ReadAll(io.LimitReader(answer.Body, maxResponse+1))
	switch {
	case err != nil:
		return resp, &Unreachable{c.url, 0, fmt.Errorf("its answer was cut short: %w", err)}
	case len(resp.body) > maxResponse:
		return resp, &Unreachable{c.url, resp.status, fmt.Errorf("the answer is over %d MiB, more than the API ever sends", maxResponse>>20)}
	}
	// A proxy may echo the request. Only enrolment's answer rightly holds a
	// secret, and that is a new one.
	for _, secret := range []string{c.token, req.secret} {
		if resp.status/100 != 2 && len(secret) >= 16 {
			resp.body = bytes.ReplaceAll(resp.body, []byte(secret), []byte("[secret]"))
		}
	}
	return resp, c.refusal(resp)
}

func (c *Client) refusal(resp response) error {
	switch resp.status / 100 {
	case 2:
		return nil
	case 3:
		to := "another address"
		if u, err := url.Parse(resp.header.Get("Location")); err == nil && u.Host != "" {
			to = u.Scheme + "://" + u.Host
		}
		return &Unreachable{c.url, resp.status, fmt.Errorf("it redirects to %s, and redirects are never followed; "+
			"check the URL and any sign-in proxy", to)}
	}
	var problem wire.Problem
	if resp.mediaType() == wire.ProblemJSON && json.Unmarshal(resp.body, &problem) == nil && problem.Code != "" {
		problem.Status = resp.status
		problem.Detail = cmp.Or(problem.Detail, string(problem.Code))
		return &problem
	}
	return c.foreign(resp)
}

// foreign reports an answer that is not the API's.
func (c *Client) foreign(resp response) error {
	kind := saved.Describe(resp.body)
	if resp.status/100 == 2 && c.token != "" {
		kind = strings.ReplaceAll(kind, c.token, "[secret]")
	}
	kind = strings.ReplaceAll(kind, "saved ", "")
	return &Unreachable{c.url, resp.status, fmt.Errorf("got HTTP %d with a body that is %s%s", resp.status, kind, advice(resp.status))}
}

// advice explains a status that the API didn't give. API Gateway answers in its
// own words when it throttles, and when a function is refused, crashes or times out.
func advice(status int) string {
	switch {
	case status == http.StatusTooManyRequests:
		return "; its gateway is limiting requests, so try again shortly, and if it lasts ask its operator to raise the limit"
	case Transient(status):
		return "; it is overloaded or down behind its gateway, so try again, and if it lasts tell its operator"
	case status == http.StatusRequestEntityTooLarge:
		return "; the request is too large for a gateway or proxy on the way"
	}
	return ", which is not the API's answer; check the URL and any proxy or gateway in between"
}

func (r response) mediaType() string {
	mediaType, _, _ := mime.ParseMediaType(r.header.Get("Content-Type"))
	return mediaType
}

// call sends in, unless it is nil, as JSON, and decodes an answer that genuine accepts.
func call[T any](ctx context.Context, c *Client, req request, in any, genuine func(T) bool) (out T, err error) {
	if in != nil {
		req.mediaType = wire.JSON
		if req.body, err = json.Marshal(in); err != nil {
			return out, errors.New("an argument is not valid UTF-8")
		}
	}
	resp, err := c.do(ctx, req)
	if err == nil && (json.Unmarshal(resp.body, &out) != nil || !genuine(out)) {
		err = c.foreign(resp)
	}
	return out, err
}

func get(path string) request { return request{method: http.MethodGet, path: path} }
