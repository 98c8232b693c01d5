// Talking to the server, and the line at the foot of the window that says how that goes.
const status = document.querySelector("#status");

export const NO_ANSWER = "The app does not answer. Is it still running?";

export function say(text, { done, total, failed = false } = {}) {
  status.hidden = !text;
  status.classList.toggle("failed", failed);
  status.querySelector("span").textContent = text ?? "";
  const bar = status.querySelector("progress");
  if (total) Object.assign(bar, { max: total, value: done });
  else bar.removeAttribute("value");
}

export async function request(address, options) {
  const response = await fetch(address, options).catch(() => {
    throw new Error(NO_ANSWER);
  });
  if (status.textContent === NO_ANSWER) say(null);
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({}));
  throw new Error(typeof detail === "string" ? detail : "The app could not do that.");
}

export async function post(address, body = {}) {
  const headers = { "Content-Type": "application/json" };
  return (await request(address, { method: "POST", headers, body: JSON.stringify(body) })).json();
}

addEventListener("unhandledrejection", (event) => say(event.reason.message, { failed: true }));
status.addEventListener("click", () => status.classList.contains("failed") && say(null));
