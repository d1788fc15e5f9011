// Light or dark, and fitting into a notebook or a report that shows the page in a frame.

const root = document.documentElement;
// It is null in a file of its own, and in a frame that may not see its parent.
const frame = globalThis.frameElement;
const system = matchMedia("(prefers-color-scheme: dark)");
let chosen = null;

// A notebook outlives its frames, and must not keep one alive by what it listens to there.
const closer = new AbortController();
export const closing = closer.signal;
if (frame) globalThis.addEventListener("pagehide", () => closer.abort());

function hostIsDark() {
  const host = frame?.ownerDocument.body.dataset ?? {};
  if (host.jpThemeLight) return host.jpThemeLight === "false";
  if (host.vscodeThemeKind) return !host.vscodeThemeKind.includes("light");
  return system.matches;
}

// Returns a function that switches to the other theme.
export function followTheme(changed) {
  const apply = () => {
    const theme = (chosen ?? hostIsDark()) ? "dark" : "light";
    if (root.dataset.theme === theme) return;
    root.dataset.theme = theme;
    changed();
  };
  system.addEventListener("change", apply);
  const observer = new MutationObserver(apply);
  if (frame) observer.observe(frame.ownerDocument.body, { attributes: true });
  closing.addEventListener("abort", () => observer.disconnect());
  apply();
  return () => {
    chosen = root.dataset.theme !== "dark";
    apply();
  };
}

export function fitFrame() {
  // A frame's height follows the page's, so the page's must not follow the frame's.
  root.classList.toggle("framed", globalThis.parent !== globalThis.self);
  if (!frame) return;
  new ResizeObserver(() => {
    const { height } = root.getBoundingClientRect();
    if (height) frame.style.height = `${Math.ceil(height)}px`;
  }).observe(root);
}
