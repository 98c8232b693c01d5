// Looking through a result. The server draws every page, and this swaps it in. The latest request always wins.
import { post, request, say } from "./requests.js";

const dialog = document.querySelector("#enlarged");
let latest = 0;
let latestSwap = 0;
let runningJob = null;

async function partOf(address) {
  const page = new DOMParser().parseFromString(await (await request(address)).text(), "text/html");
  return page.querySelector("#result");
}

// Drops whatever was asked before, and gives a function that says whether this request is still the latest.
export function supersede() {
  if (runningJob) fetch(`/jobs/${runningJob}`, { method: "DELETE" });
  runningJob = null;
  say(null);
  const mine = ++latest;
  return () => mine === latest;
}

export function clearResult() {
  document.querySelector("#result").replaceChildren();
}

async function show(address, isLatest) {
  const part = await partOf(address);
  if (!isLatest()) return;
  if (!part) return location.assign(address);
  document.querySelector("#result").replaceWith(part);
  if (!document.querySelector("#sets")) history.replaceState(null, "", address);
}

// Browsing leaves a running job alone.
function swap(address) {
  const [asked, mine] = [latest, ++latestSwap];
  return show(address, () => asked === latest && mine === latestSwap);
}

export async function runJob(address, body, isLatest = supersede()) {
  say("Starting");
  const { job } = await post(address, body);
  if (!isLatest()) return fetch(`/jobs/${job}`, { method: "DELETE" });
  runningJob = job;
  for (;;) {
    const state = await (await request(`/jobs/${job}`)).json();
    if (!isLatest()) return;
    if (state.error || state.location) {
      runningJob = null;
      say(state.error, { failed: true });
      return state.location && show(state.location, isLatest);
    }
    say(state.stage, state);
    await new Promise((resume) => setTimeout(resume, 250));
  }
}

async function decide(button) {
  const decision = button.ariaPressed === "true" ? null : button.value;
  await post(button.parentElement.dataset.decide, { decision });
  for (const other of button.parentElement.children) other.ariaPressed = other.value === decision;
}

document.addEventListener("click", async (event) => {
  if (event.target === dialog) return dialog.close();
  const target = event.target.closest("[data-swap], [data-enlarge], button[data-job], [data-decide] button");
  if (!target || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  const address = target.getAttribute("href");
  if (target.matches("[data-swap]")) return swap(address);
  if (target.matches("[data-job]")) return runJob(target.dataset.job, {});
  if (!address) return decide(target);
  dialog.replaceChildren(...(await partOf(address)).children);
  dialog.showModal();
});

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (!form.dataset.job) return;
  event.preventDefault();
  const values = [...form.querySelectorAll("input")].map((input) => [
    input.name,
    input.type === "checkbox" ? input.checked : input.value,
  ]);
  runJob(form.dataset.job, Object.fromEntries(values));
});
