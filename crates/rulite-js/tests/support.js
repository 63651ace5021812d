import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { delimiter, extname, join } from "node:path";
import { fileURLToPath } from "node:url";

import { chromium } from "playwright-core";

export const PACKAGE = fileURLToPath(new URL("..", import.meta.url));
export const DEMO = join(PACKAGE, "../rulite-cli/demo");
/** Where models.rs has written its models. */
export const MODELS = process.env.RULITE_TEST_MODELS;

const TYPES = { ".html": "text/html", ".js": "text/javascript", ".wasm": "application/wasm" };

/** Serves each folder under its name, on the loopback address. The root is an empty page. */
export async function serve(folders) {
  const server = createServer(async (request, response) => {
    const [, name, ...path] = new URL(request.url, "http://localhost").pathname.split("/");
    const body = name ? await readFile(join(folders[name] ?? "/absent", ...path)).catch(() => undefined) : "";
    response.writeHead(body === undefined ? 404 : 200, {
      "Content-Type": name ? (TYPES[extname(request.url)] ?? "application/octet-stream") : "text/html",
      // An isolated page has a finer clock.
      "Cross-Origin-Opener-Policy": "same-origin",
      "Cross-Origin-Embedder-Policy": "require-corp",
    });
    response.end(body);
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  return { origin: `http://127.0.0.1:${server.address().port}`, close: () => server.close().closeAllConnections() };
}

/** The Chromium that `CHROMIUM` names, or else the one on `PATH`. */
export async function launch() {
  const executablePath = process.env.CHROMIUM ?? process.env.PATH.split(delimiter).map((it) => join(it, "chromium")).find(existsSync);
  if (!executablePath) {
    throw new Error("chromium is not on PATH; install it, or set CHROMIUM to a browser's path");
  }
  return chromium.launch({ executablePath });
}
