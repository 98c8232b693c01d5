// The sets of the Compare page. A result is shown only under the sets that it was made from.
import { clearResult, runJob, supersede } from "./explore.js";
import { post, request, say } from "./requests.js";

const PREVIEWS = 10;
const MESSAGES = 5;
const holder = document.querySelector("#sets");
const sets = [];

class ImageSet {
  constructor() {
    const letter = String.fromCharCode(65 + sets.length);
    this.card = document.querySelector("#set").content.firstElementChild.cloneNode(true);
    this.card.id = `set-${letter}`;
    this.card.style.setProperty("--tone", `var(--set${sets.length % 4})`);
    this.part("h3").textContent = `Set ${letter}`;
    this.hint = this.part(".count").textContent;
    this.reset();
    this.listen();
    holder.append(this.card);
    sets.push(this);
    document.querySelector("#add-set").hidden = sets.length >= holder.dataset.most;
  }

  part(selector) {
    return this.card.querySelector(selector);
  }

  listen() {
    for (const input of this.card.querySelectorAll("input")) {
      input.addEventListener("change", () => {
        this.add([...input.files]);
        input.value = "";
      });
    }
    this.part(".clear").addEventListener("click", () => (outdate(), this.reset()));
    this.card.addEventListener("dragover", (event) => (event.preventDefault(), this.card.classList.add("over")));
    this.card.addEventListener("dragleave", () => this.card.classList.remove("over"));
    this.card.addEventListener("drop", (event) => {
      event.preventDefault();
      this.card.classList.remove("over");
      const items = [...event.dataTransfer.items].filter((item) => item.kind === "file");
      const dropped = items.map((item) => item.webkitGetAsEntry() ?? item.getAsFile());
      this.add(Promise.all(dropped.map(filesIn)).then((lists) => lists.flat()));
    });
  }

  reset(uploads = { id: null, count: 0 }) {
    this.uploads = uploads;
    this.sending = Promise.resolve();
    this.part(".previews").replaceChildren();
    this.part(".refused").replaceChildren();
    this.draw();
  }

  draw(waiting = 0) {
    const { id, count } = this.uploads;
    const counted = count ? `${count.toLocaleString()} image${count > 1 ? "s" : ""}` : this.hint;
    this.part(".count").textContent = waiting ? `${count ? counted : "0 images"}, ${waiting} files to go` : counted;
    const previews = this.part(".previews");
    while (previews.children.length < Math.min(count, PREVIEWS)) {
      previews.append(Object.assign(new Image(), { src: `/sets/${id}/${previews.children.length}.jpg`, alt: "" }));
    }
  }

  add(files) {
    outdate();
    const uploads = this.uploads;
    this.sending = this.sending.then(async () => {
      const list = (await files).filter((file) => !/(^|\/)(\.|__MACOSX\/)/.test(file.webkitRelativePath));
      const refused = [];
      for (const [sent, file] of list.entries()) {
        const answer = await send(uploads, file).catch((error) => ({ refused: [`${file.name}: ${error.message}`] }));
        if (uploads !== this.uploads) return;
        uploads.count = answer.count ?? uploads.count;
        refused.push(...answer.refused);
        this.draw(list.length - sent - 1);
      }
      if (!uploads.count && !refused.length) refused.push("There is no image in that. Add photos, a folder of them, or a zip.");
      const more = refused.length > MESSAGES ? [`${refused.length - MESSAGES} more files were left out.`] : [];
      const lines = [...refused.slice(0, MESSAGES), ...more];
      this.part(".refused").append(...lines.map((textContent) => Object.assign(document.createElement("li"), { textContent })));
    });
  }
}

async function send(uploads, file) {
  uploads.id ??= (await post("/sets")).id;
  const address = `/sets/${uploads.id}/files?name=${encodeURIComponent(file.name)}`;
  return (await request(address, { method: "PUT", body: file })).json();
}

async function filesIn(entry) {
  if (entry instanceof File) return [entry];
  if (/^(\.|__MACOSX$)/.test(entry.name)) return [];
  if (entry.isFile) return new Promise((resolve) => entry.file((file) => resolve([file]), () => resolve([])));
  const reader = entry.createReader();
  const files = [];
  for (;;) { // a folder gives its entries a hundred at a time
    const batch = await new Promise((resolve) => reader.readEntries(resolve, () => resolve([])));
    if (!batch.length) return files;
    for (const child of batch) files.push(...(await filesIn(child)));
  }
}

function outdate() {
  clearResult();
  return supersede();
}

async function compare(isLatest) {
  say("Sending the images");
  await Promise.all(sets.map((set) => set.sending));
  if (!isLatest()) return;
  await runJob("/compare", { sets: sets.map((set) => set.uploads.id) }, isLatest);
  if (isLatest()) document.querySelector("#summary")?.scrollIntoView({ behavior: "smooth", block: "nearest" });
}

document.querySelector("#compare").addEventListener("click", () => compare(outdate()));
document.querySelector("#add-set").addEventListener("click", () => new ImageSet());
for (const button of document.querySelectorAll(".example")) {
  button.addEventListener("click", async () => {
    const isLatest = outdate();
    const made = await post("/examples", { title: button.textContent });
    if (!isLatest()) return;
    sets.forEach((set, position) => set.reset(made[position]));
    await compare(isLatest);
  });
}
// A file that misses its set would replace the page.
for (const name of ["dragover", "drop"]) addEventListener(name, (event) => event.preventDefault());
new ImageSet();
new ImageSet();
