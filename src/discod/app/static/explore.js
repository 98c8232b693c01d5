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
  delete sessionStorage.job;
  say(null);
  const mine = ++latest;
  return () => mine === latest;
}

// Each view has an address. The link Compare leads back to the latest that had sets.
function remember(address, how) {
  if (address) history[how](null, "", address);
  if (document.querySelector("#sets")) sessionStorage.compare = location.pathname + location.search;
  document.querySelector("nav [href^='/compare'], nav [href^='/runs']")?.setAttribute("href", sessionStorage.compare ?? "/compare");
}

export function clearResult(address) {
  const result = document.querySelector("#result");
  remember(address, result.children.length ? "pushState" : "replaceState");
  result.replaceChildren();
}

async function show(address, isLatest) {
  const part = await partOf(address);
  if (!isLatest()) return;
  const old = document.querySelector("#result");
  if (!part || !old) return location.pathname === address ? location.reload() : location.assign(address);
  const focused = old.contains(document.activeElement) && document.activeElement;
  old.replaceWith(part);
  const [page, target] = address.split("#");
  remember(page, "pushState");
  if (target) document.getElementById(target)?.scrollIntoView();
  if (!focused) return;
  // After Next, the keyboard goes on from the first of the new cards.
  if (target === "images") return Object.assign(document.getElementById(target), { tabIndex: -1 }).focus({ preventScroll: true });
  const controls = [...part.querySelectorAll("a[href], button")];
  const same = controls.find((control) => control.textContent === focused.textContent);
  const nearest = part.querySelector(focused.closest(".pager") ? ".pager a" : "[aria-current]");
  (same ?? nearest)?.focus({ preventScroll: true });
}

// Browsing leaves a running job alone.
function swap(address) {
  const [asked, mine] = [latest, ++latestSwap];
  return show(address, () => asked === latest && mine === latestSwap);
}

export async function runJob(address, body, isLatest = supersede()) {
  say("Starting");
  const { job, location: next } = await post(address, body);
  if (!job) return show(next, isLatest);
  if (!isLatest()) return fetch(`/jobs/${job}`, { method: "DELETE" });
  return follow(job, isLatest);
}

// A reload of the page takes the job up again.
async function follow(job, isLatest) {
  runningJob = job;
  sessionStorage.job = `${location.pathname} ${job}`;
  for (;;) {
    const state = await (await request(`/jobs/${job}`)).json();
    if (!isLatest()) return;
    if (state.error || state.location) {
      runningJob = null;
      delete sessionStorage.job;
      say(state.error, { failed: true });
      return state.location && show(state.location, isLatest);
    }
    say(state.stage, state);
    await new Promise((resume) => setTimeout(resume, 250));
  }
}

// One row may stand on several cards, and all of them show its decision.
async function decide(controls, decision, label = "") {
  const answer = await post(controls.dataset.decide, { decision, label });
  for (const same of document.querySelectorAll(`[data-decide="${controls.dataset.decide}"]`)) {
    for (const button of same.querySelectorAll("button")) button.ariaPressed = button.value === decision;
    for (const list of same.querySelectorAll("select")) list.value = label;
  }
  const warning = document.querySelector("#warning");
  if (warning) Object.assign(warning, { textContent: answer.warning, hidden: !answer.warning });
}

document.addEventListener("change", ({ target }) => {
  if (target.matches("[data-decide] select")) decide(target.parentElement, target.value ? "relabel" : null, target.value);
});

document.addEventListener("click", async (event) => {
  if (event.target === dialog) return dialog.close();
  const target = event.target.closest("[data-swap], [data-enlarge], button[data-job], [data-decide] button");
  if (!target || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  const address = target.getAttribute("href");
  if (target.matches("[data-swap]")) return swap(address);
  if (target.matches("[data-job]")) return runJob(target.dataset.job, {});
  // A double click decides once.
  if (!address) return event.detail > 1 || decide(target.parentElement, target.ariaPressed === "true" ? null : target.value);
  dialog.replaceChildren(document.createElement("progress"));
  dialog.showModal();
  dialog.replaceChildren(...(await partOf(address).catch((error) => (dialog.close(), Promise.reject(error)))).children);
});

for (const name of ["load", "error"]) {
  document.addEventListener(name, (event) => event.target.id === "heat" && event.target.previousSibling.remove(), true);
}

function explainMissing(image) {
  if (!image.matches?.(".tile img, .large img:not(#heat)")) return;
  const textContent = "This photo has been moved, changed or deleted since the result was saved.";
  image.replaceWith(Object.assign(document.createElement("p"), { className: "missing", textContent }));
}

document.addEventListener("error", (event) => explainMissing(event.target), true);
for (const image of [...document.images]) if (image.complete && image.currentSrc && !image.naturalWidth) explainMissing(image);
addEventListener("popstate", () => location.reload());
// A page that says that something is gone must not be led back to.
if (document.querySelector("#error")) delete sessionStorage.compare;
remember();
const [jobsPage, unfinished] = sessionStorage.job?.split(" ") ?? [];
if (jobsPage === location.pathname) follow(unfinished, supersede()).catch(() => supersede());

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (!form.dataset.job) return;
  event.preventDefault();
  dialog.close();
  const values = [...form.querySelectorAll("input")].map((input) => [
    input.name,
    input.type === "checkbox" ? input.checked : input.value,
  ]);
  runJob(form.dataset.job, Object.fromEntries(values));
});
