package job

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"github.com/countersign/countersign/daemon/durable"
	"github.com/countersign/countersign/shared/canon"
	"github.com/countersign/countersign/shared/record"
)

// An Output is a step's kept output, open for reading.
type Output struct {
	io.Reader
	io.Closer
	Path string
}

// OpenOutput opens what a job's folder holds of a step, if that matches the step's digest.
func OpenOutput(folder string, step record.Step) (*Output, error) {
	if !step.DetailHash.IsKnown() || !record.ValidID(step.Phase.Or("")) {
		return nil, errors.New("the record has no digest of its output")
	}
	path := filepath.Join(folder, outputName(step.Step.Or(0), step.Phase.Or("")))
	file, size, err := durable.Open(path)
	if err != nil {
		return nil, err
	}
	sum := sha256.New()
	_, err = io.Copy(sum, io.NewSectionReader(file, 0, size))
	if err == nil && !record.Is(step.DetailHash, canon.FormatDigest(sum.Sum(nil))) {
		err = fmt.Errorf("%s does NOT match the record's digest, so it is not shown", path)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &Output{io.NewSectionReader(file, 0, size), file, path}, nil
}
