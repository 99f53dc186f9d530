package packaging_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

// setUp makes a root for the maintainer scripts, with a parser that exits with $UNREADABLE.
const setUp = `mkdir -p bin etc/apparmor.d usr/share/countersign
printf '#!/bin/sh\nexit "${UNREADABLE:-0}"\n' > bin/apparmor_parser; chmod +x bin/apparmor_parser
profile=etc/apparmor.d/countersign
unpack() { echo "$1" > usr/share/countersign/countersign.apparmor; sh "$DEB/postinst" configure; }
remove() { sh "$DEB/prerm" remove; sh "$DEB/postrm" purge; }
`

func TestThePackageTouchesOnlyItsOwnProfile(t *testing.T) {
	here, err := os.Getwd()
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ script, want string }{
		{"unpack first", "first"},
		{"unpack first; unpack second", "second"},
		{"unpack first; remove", "none"},
		{"export UNREADABLE=1; unpack first", "none"},
		{"echo mine > $profile; unpack first; remove", "mine"},
		{"echo first > $profile; unpack first; remove", "first"},
		{"unpack first; echo mine > $profile; unpack second; remove", "mine"},
	} {
		root := t.TempDir()
		cmd := exec.Command("sh", "-ec", setUp+c.script+`; grep -sv '^#' $profile || echo none`)
		cmd.Dir, cmd.Stderr = root, t.Output()
		cmd.Env = []string{"DPKG_ROOT=" + root, "DEB=" + here + "/deb", "PATH=" + root + "/bin:" + os.Getenv("PATH")}
		if out, err := cmd.Output(); err != nil || strings.TrimSpace(string(out)) != c.want {
			t.Errorf("%s: the profile is %q, %v; want %q", c.script, out, err, c.want)
		}
	}
}
