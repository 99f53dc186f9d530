package session

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/countersign/countersign/daemon/internal/agent"
)

// inspect gives fs.ErrNotExist for a process that has ended, even if its parent has yet to notice.
func inspect(pid int) (processInfo, error) {
	dir := "/proc/" + strconv.Itoa(pid)
	text, err := os.ReadFile(dir + "/stat")
	if err != nil {
		return processInfo{}, err
	}
	line := string(text)
	from, to := strings.IndexByte(line, '('), strings.LastIndexByte(line, ')')
	fields := strings.Fields(line[to+1:])
	if from < 0 || to < from || len(fields) < 20 {
		return processInfo{}, fmt.Errorf("%s/stat is not as expected", dir)
	}
	if fields[0] == "Z" || fields[0] == "X" {
		return processInfo{}, fs.ErrNotExist
	}
	parent, parentErr := strconv.Atoi(fields[1])
	started, startErr := strconv.ParseInt(fields[19], 10, 64)
	info := processInfo{name: line[from+1 : to], parent: parent, started: started}
	// A script has its own name, where its interpreter's is what tells a launcher.
	if program, err := os.Readlink(dir + "/exe"); err == nil && agent.Named(info.name) == nil {
		info.name = filepath.Base(program)
	}
	return info, errors.Join(parentErr, startErr)
}

var whereabouts = sync.OnceValues(func() (boot, space string) {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	namespace, _ := os.Readlink("/proc/self/ns/pid")
	host, _ := os.Hostname()
	return strings.TrimSpace(string(id)), host + " " + namespace
})
