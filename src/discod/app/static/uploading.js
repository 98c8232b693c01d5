// Taking files from a drop or a chooser, and sending them with their paths.
import { NO_ANSWER, post, request } from "./requests.js";

const ARCHIVE = /\.(zip|tar|tar\.gz|tgz)$/i;
const HIDDEN = /(^|\/)(\.|__MACOSX\/)/;

// Calls `take` with a promise of what was dropped or chosen: its name, that name as `source` if it is one folder or
// archive, and its files as [path, file].
export function listenForFiles(card, take) {
  for (const input of card.querySelectorAll("input")) {
    input.addEventListener("change", () => {
      take(Promise.resolve(within([...input.files].map((file) => [file.webkitRelativePath || file.name, file]))));
      input.value = "";
    });
  }
  card.addEventListener("dragover", () => card.classList.add("over"));
  card.addEventListener("dragleave", () => card.classList.remove("over"));
  card.addEventListener("drop", (event) => {
    card.classList.remove("over");
    const items = [...event.dataTransfer.items].filter((item) => item.kind === "file");
    const dropped = items.map((item) => item.webkitGetAsEntry() ?? item.getAsFile());
    take(Promise.all(dropped.map(filesIn)).then((lists) => within(lists.flat())));
  });
}

// The paths of one folder start inside it.
function within(files) {
  const name = files[0]?.[0].split("/")[0] ?? "";
  const start = files.every(([path]) => path.startsWith(`${name}/`)) ? name.length + 1 : 0;
  const source = start || (files.length === 1 && ARCHIVE.test(name)) ? name.replace(ARCHIVE, "") : "";
  return { name, source, files: files.map(([path, file]) => [path.slice(start), file]).filter(([path]) => !HIDDEN.test(path)) };
}

async function filesIn(entry) {
  if (entry instanceof File) return [[entry.name, entry]];
  if (HIDDEN.test(`${entry.name}/`)) return [];
  const path = entry.fullPath.slice(1);
  if (entry.isFile) return new Promise((resolve) => entry.file((file) => resolve([[path, file]]), () => resolve([])));
  const reader = entry.createReader();
  const files = [];
  for (;;) { // a folder gives its entries a hundred at a time
    const batch = await new Promise((resolve) => reader.readEntries(resolve, () => resolve([])));
    if (!batch.length) return files;
    for (const child of batch) files.push(...(await filesIn(child)));
  }
}

// `report` is called with a stage, the work done and the total. Only XMLHttpRequest tells how much has been sent.
export async function send(uploads, path, file, report, options) {
  uploads.id ??= (await post("/sets")).id;
  const sending = new XMLHttpRequest();
  sending.open("PUT", `/sets/${uploads.id}/files?${new URLSearchParams({ name: path, ...options })}`);
  sending.responseType = "json";
  sending.upload.onprogress = (event) => report("Sending", event.loaded, event.total);
  let asking;
  sending.upload.onload = () => {
    asking = setInterval(async () => {
      const reading = await (await request(`/sets/${uploads.id}`)).json();
      if (asking) report("Reading", ...reading);
    }, 300);
  };
  await new Promise((resolve) => ((sending.onloadend = resolve), sending.send(file)));
  asking = clearInterval(asking);
  if (sending.status !== 200) throw new Error(sending.response?.detail ?? NO_ANSWER);
  return sending.response;
}

// A file that misses its place would replace the page.
for (const name of ["dragover", "drop"]) addEventListener(name, (event) => event.preventDefault());
