// Debian's Firefox, headless, driven by the Marionette protocol that it has built in.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import net from "node:net";
import os from "node:os";
import path from "node:path";
import { eventually } from "./site.js";

/** Firefox looks up no name, and all that it would send beyond loopback goes to a proxy that hangs up. */
const preferences = (proxyPort) => ({
  "marionette.port": 0,
  "network.dns.disabled": true, "network.trr.mode": 5,
  "network.proxy.type": 1, "network.proxy.failover_direct": false, "network.proxy.allow_bypass": false,
  "network.proxy.http": "127.0.0.1", "network.proxy.http_port": proxyPort,
  "network.proxy.ssl": "127.0.0.1", "network.proxy.ssl_port": proxyPort,
  "network.captive-portal-service.enabled": false, "network.connectivity-service.enabled": false,
  "datareporting.policy.dataSubmissionEnabled": false, "datareporting.healthreport.uploadEnabled": false,
  "app.normandy.enabled": false, "dom.push.connection.enabled": false, "extensions.update.enabled": false,
  "browser.newtabpage.enabled": false, "browser.startup.page": 0, "dom.ipc.processPrelaunch.enabled": false,
});

/** Yields Marionette's messages, each of which is its length, a colon and JSON. */
async function* messages(socket) {
  let held = Buffer.alloc(0);
  for await (const chunk of socket) {
    held = Buffer.concat([held, chunk]);
    for (let colon = held.indexOf(":"); colon > 0; colon = held.indexOf(":")) {
      const end = colon + 1 + Number(held.subarray(0, colon).toString());
      if (held.length < end) break;
      yield JSON.parse(held.subarray(colon + 1, end));
      held = held.subarray(end);
    }
  }
}

/** Starts Firefox for one test, and returns a function that sends it a WebDriver command. */
export async function launchFirefox(t) {
  const profile = fs.mkdtempSync(path.join(os.tmpdir(), "countersign-firefox-"));
  const proxy = net.createServer((socket) => socket.destroy()).listen(0, "127.0.0.1").unref();
  await once(proxy, "listening");
  const lines = Object.entries(preferences(proxy.address().port)).map((pair) => `user_pref(${JSON.stringify(pair).slice(1, -1)});\n`);
  fs.writeFileSync(path.join(profile, "user.js"), lines.join(""));
  const firefox = spawn(process.env.FIREFOX ?? "firefox-esr", ["--headless", "--marionette", "--no-remote", "--profile", profile], {
    env: { PATH: process.env.PATH, HOME: profile, MOZ_CRASHREPORTER_DISABLE: "1" }, stdio: "ignore",
  });
  await once(firefox, "spawn").catch(() => assert.fail("firefox-esr is not on PATH; install it, or name the program in FIREFOX"));
  const exited = once(firefox, "exit");
  t.after(async () => {
    firefox.kill();
    await exited;
    proxy.close();
    fs.rmSync(profile, { recursive: true, force: true, maxRetries: 5 });
  });

  const portFile = path.join(profile, "MarionetteActivePort");
  const port = () => fs.existsSync(portFile) && Number(fs.readFileSync(portFile, "utf8"));
  await eventually("Firefox to start", port);
  const socket = net.connect(port(), "127.0.0.1").unref();
  const answers = messages(socket);
  await answers.next(); // its greeting
  let id = 0;
  async function send(command, parameters = {}) {
    const text = JSON.stringify([0, ++id, `WebDriver:${command}`, parameters]);
    socket.write(`${Buffer.byteLength(text)}:${text}`);
    const { value: [, , error, result] = [1, id, { message: "Firefox has gone" }] } = await answers.next();
    assert(!error, `${command}: ${error?.message}`);
    return result?.value;
  }
  await send("NewSession");
  return send;
}
