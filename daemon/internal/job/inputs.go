package job

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/countersign/countersign/daemon/internal/job/proc"
	"github.com/countersign/countersign/daemon/internal/redact"
)

// promptArgument, as a whole argument of the agent, stands for the task and any
// feedback. Part of an argument never does, since that may be shell code.
const promptArgument = "{prompt}"

// maxFeedback, with the largest task, fits in one argument or variable.
const maxFeedback = 32 << 10

// inputDir is the folder of files that steps may read.
func (j *Job) inputDir() string { return filepath.Join(j.spec.Scratch, "inputs") }

// writeInput makes a file for a step, and opens it for reading.
func (j *Job) writeInput(name string, fill func(io.Writer) error) (*os.File, error) {
	path := filepath.Join(j.inputDir(), name)
	file, err := create(path)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(fill(file), file.Close()); err != nil {
		return nil, err
	}
	return os.Open(path)
}

func from(r io.Reader) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.Copy(w, r)
		return err
	}
}

func (j *Job) stepEnv(base []string, more ...string) []string {
	env := append(slices.Clone(base), fmt.Sprint("COUNTERSIGN_ROUND=", j.round))
	if j.spec.Plan.Bytes != nil {
		env = append(env, "COUNTERSIGN_PLAN_FILE="+filepath.Join(j.inputDir(), "plan"))
	}
	return append(env, more...)
}

// instruct gives the agent its arguments, its environment and any feedback. Call done after the step.
func (j *Job) instruct(s *proc.Step, feedback string) (done func(), err error) {
	done = func() {}
	prompt := j.spec.Intent.Task.Or("")
	s.Env = j.stepEnv(j.env, "COUNTERSIGN_FEEDBACK="+feedback, "COUNTERSIGN_FEEDBACK_FILE=")
	if feedback != "" {
		prompt += "\n\nYour earlier attempt at this task is in the work tree, and needs more work. " + feedback + "\n"
		file, err := j.writeInput("feedback", from(strings.NewReader(prompt)))
		if err != nil {
			return done, err
		}
		done = func() { _ = file.Close() }
		s.Env[len(s.Env)-1] += file.Name()
		if !slices.Contains(j.spec.Agent, promptArgument) {
			s.Stdin = file
		}
	}
	s.Argv = slices.Clone(j.spec.Agent)
	for i, arg := range s.Argv {
		if arg == promptArgument {
			s.Argv[i] = prompt
			if strings.HasPrefix(prompt, "-") {
				s.Argv[i] = " " + prompt // or the agent would take the task for a flag
			}
		}
	}
	return done, nil
}

// asFeedback makes the end of some output fit for a variable and for a model.
func asFeedback(heading, text string) string {
	// Secrets go first, because half of one is no longer recognised.
	text = redact.String(strings.ReplaceAll(text, "\x00", ""))
	if len(text) > maxFeedback {
		text = "…" + text[len(text)-maxFeedback:]
	}
	return strings.ToValidUTF8(heading+"\n\n"+strings.TrimSpace(text), "?")
}
