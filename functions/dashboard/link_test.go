package dashboard

import "testing"

func TestThePagesLink(t *testing.T) {
	for name, build := range linked {
		if _, err := build(); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestWhatLinkingWouldChangeIsRefused(t *testing.T) {
	for _, line := range []string{
		`export let count = 0;`, `export default 1;`, `export * from "./dom.js";`, `export const { a } = b;`,
		`import { h as tag } from "./dom.js";`, `import {`, `import "./dom.js";`,
		`import { h } from "./missing.js";`, `import { start } from "./app.js";`,
	} {
		l := linker{added: map[string]bool{"app.js": false}}
		if rewritten, _, err := l.rewrite("app.js", line); err == nil {
			t.Errorf("%s became %s", line, rewritten)
		}
	}
}
