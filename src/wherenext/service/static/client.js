// Calls to the service. The token, if it wants one, is kept for this tab alone.
import { element } from "./dom.js";

let asking = null;

export async function send(method, url, body) {
  for (;;) {
    const token = sessionStorage.getItem("token");
    const headers = { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) };
    const response = await fetch(url, { method, headers, body }).catch(() => {
      throw new Error("Cannot reach the service. Is it still running?");
    });
    if (response.status !== 401) return response;
    if (token === sessionStorage.getItem("token")) await (asking ??= askForToken(token !== null));
  }
}

export function get(path, parameters = {}) {
  const given = Object.entries(parameters).filter(([, value]) => value != null);
  return send("GET", `v1/${path}?${new URLSearchParams(given)}`).then(contentOf);
}

export const post = (path, content) => send("POST", `v1/${path}`, JSON.stringify(content)).then(contentOf);

async function contentOf(response) {
  const content = await response.json().catch(() => ({ detail: `The service answered ${response.status}.` }));
  if (!response.ok) throw new Error(content.detail);
  return content;
}

function askForToken(wasWrong) {
  const input = element("input", { type: "password", required: true, pattern: "[ -~]+", autocomplete: "off" });
  const why = element("p", {}, wasWrong ? "That token was refused." : "This service needs its token.");
  const button = element("button", { className: "primary" }, "Continue");
  const form = element("form", { method: "dialog" }, why, element("label", {}, "Token", input), button);
  const dialog = document.body.appendChild(element("dialog", {}, form));
  dialog.showModal();
  return new Promise((resolve) =>
    dialog.addEventListener("close", () => {
      if (input.value && input.validity.valid) sessionStorage.setItem("token", input.value.trim());
      dialog.remove();
      asking = null;
      resolve();
    }),
  );
}
