package programs

import "path/filepath"

// Env returns an environment with none of the user's settings or credentials. KOLO_HOME is home/.kolo, AWS is a closed
// port on loopback, and PATH finds the given files first. Entries that the caller appends take the place of these.
func Env(home string, files ...string) []string {
	return []string{
		"PATH=" + SearchPath(files...),
		"HOME=" + home,
		"KOLO_HOME=" + filepath.Join(home, ".kolo"),
		"GIT_CONFIG_NOSYSTEM=1",
		"GIT_ALLOW_PROTOCOL=file", // so that no remote's address is ever dialled
		"AWS_ACCESS_KEY_ID=test",
		"AWS_SECRET_ACCESS_KEY=test",
		"AWS_EC2_METADATA_DISABLED=true",
		"AWS_ENDPOINT_URL=http://127.0.0.1:1",
		RaceOptions,
	}
}

// RaceOptions makes a race end a program at once, since a server that is killed would never report one.
// It also drops the detector's pause of a second at exit.
const RaceOptions = "GORACE=halt_on_error=1 atexit_sleep_ms=0"
