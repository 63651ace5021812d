/** A file: its URL, its bytes or a response with them. Under Node, a string without a scheme is a path. */
export type Source = string | URL | ArrayBuffer | ArrayBufferView | Blob | Response;

interface Files {
  readFile(path: string | URL): Promise<Uint8Array<ArrayBuffer>>;
}

/** Node's files, asked for in a way that gives a bundler for browsers nothing to resolve. */
function files(): Files | undefined {
  const node = globalThis as { process?: { getBuiltinModule?(name: string): Files } };
  return node.process?.getBuiltinModule?.("node:fs/promises");
}

export async function read(source: Source): Promise<Uint8Array> {
  if (ArrayBuffer.isView(source)) {
    return new Uint8Array(source.buffer, source.byteOffset, source.byteLength);
  }
  if (source instanceof ArrayBuffer) {
    return new Uint8Array(source);
  }
  if (typeof source === "string" || source instanceof URL) {
    const text = String(source);
    const local = /^(https?|blob|data):/i.test(text) ? undefined : files();
    if (local) {
      return local.readFile(text.startsWith("file:") ? new URL(text) : text);
    }
    const response = await fetch(source).catch((cause: unknown) => {
      throw new Error(`cannot fetch ${text}; check the address, and that its server allows this origin`, { cause });
    });
    return read(response);
  }
  if (typeof source?.arrayBuffer !== "function") {
    throw new TypeError("a model is loaded from a URL, bytes, a Blob or a Response");
  }
  if ("ok" in source && !source.ok) {
    throw new Error(`cannot fetch ${source.url}: the server answered ${source.status}; check the address`);
  }
  return new Uint8Array(await source.arrayBuffer());
}
