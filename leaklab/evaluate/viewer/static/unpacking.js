// Reads what packing.py wrote.

async function inflate(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const stream = new Response(bytes).body.pipeThrough(new DecompressionStream("gzip"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

export async function textOf(id) {
  return new TextDecoder().decode(await inflate(document.getElementById(id).textContent));
}

export async function words(base64, Type) {
  const planes = await inflate(base64);
  const count = planes.length / 4;
  const joined = new Uint32Array(count);
  for (let i = 0; i < count; i++) {
    joined[i] = planes[i] | planes[count + i] << 8 | planes[2 * count + i] << 16 |
      planes[3 * count + i] << 24;
  }
  return new Type(joined.buffer);
}
