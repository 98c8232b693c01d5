// The sets of the Compare page. A result is shown only under the sets that it was made from.
import { clearResult, runJob, supersede } from "./explore.js";
import { post, say } from "./requests.js";
import { listenForFiles, send } from "./uploading.js";

const PREVIEWS = 10;
const MESSAGES = 5;
const holder = document.querySelector("#sets");
const sets = [];

class ImageSet {
  constructor(uploads) {
    const letter = (this.letter = String.fromCharCode(65 + sets.length));
    this.card = document.querySelector("#set").content.firstElementChild.cloneNode(true);
    this.card.id = `set-${letter}`;
    this.card.style.setProperty("--tone", `var(--set${sets.length % 4})`);
    this.hint = this.part(".count").textContent;
    this.reset(uploads ?? undefined);
    listenForFiles(this.card, (dropped) => this.add(dropped));
    this.part(".clear").addEventListener("click", () => (this.reset(), outdate()));
    holder.append(this.card);
    sets.push(this);
    document.querySelector("#add-set").hidden = sets.length >= holder.dataset.most;
  }

  part(selector) {
    return this.card.querySelector(selector);
  }

  reset(uploads = { id: null, count: 0 }) {
    this.uploads = uploads;
    this.sending = Promise.resolve();
    this.part(".previews").replaceChildren();
    this.part(".refused").replaceChildren();
    this.draw();
  }

  draw(doing, done, total) {
    const { id, count, name } = this.uploads;
    this.part("h3").textContent = name || `Set ${this.letter}`;
    const counted = count ? `${count.toLocaleString()} image${count > 1 ? "s" : ""}` : this.hint;
    this.part(".count").textContent = doing ?? counted;
    Object.assign(this.part("progress"), { hidden: !doing, max: total || 1, value: done ?? 0 });
    const previews = this.part(".previews");
    while (previews.children.length < Math.min(count, PREVIEWS)) {
      previews.append(Object.assign(new Image(), { src: `/sets/${id}/${previews.children.length}.jpg`, alt: "" }));
    }
  }

  add(dropped) {
    const uploads = this.uploads;
    this.part(".refused").replaceChildren();
    this.sending = this.sending.then(async () => {
      const { name, source, files } = await dropped;
      const [refused, before] = [[], uploads.count];
      for (const [sent, [path, file]] of files.entries()) {
        const report = (stage, done, total) => {
          if (uploads === this.uploads) this.draw(`${stage} ${path}`, sent + (done / total || 0), files.length);
        };
        report("Sending");
        const answer = await send(uploads, path, file, report, { source }).catch((error) => ({ refused: [`${path}: ${error.message}`] }));
        if (uploads !== this.uploads) return;
        if (answer.count > uploads.count) {
          Object.assign(uploads, { count: answer.count, name: answer.name, isExample: false });
          outdate();
        }
        refused.push(...answer.refused);
      }
      this.draw();
      const what = files.length === 1 ? name : "that";
      if (uploads.count === before && !refused.length) refused.push(`There is no ${before ? "new " : ""}image in ${what}. Add photos, a folder of them, or a zip.`);
      const more = refused.length > MESSAGES ? [`${refused.length - MESSAGES} more files were left out.`] : [];
      const lines = [...refused.slice(0, MESSAGES), ...more];
      this.part(".refused").append(...lines.map((textContent) => Object.assign(document.createElement("li"), { textContent })));
    });
  }
}

function outdate() {
  clearResult(`/compare?sets=${sets.map((set) => set.uploads.id ?? "")}`);
  return supersede();
}

async function compare() {
  say("Sending the images");
  await Promise.all(sets.map((set) => set.sending));
  const isLatest = outdate();
  await runJob("/compare", { sets: sets.map((set) => set.uploads.id) }, isLatest);
  if (isLatest()) document.querySelector("#summary")?.scrollIntoView({ behavior: "smooth", block: "nearest" });
}

document.querySelector("#compare").addEventListener("click", compare);
document.querySelector("#add-set").addEventListener("click", () => new ImageSet());
for (const button of document.querySelectorAll(".example")) {
  button.addEventListener("click", async () => {
    const hasOwn = sets.some(({ uploads }) => uploads.count && !uploads.isExample);
    if (hasOwn && !confirm("Put the example in place of the photos that you added?")) return;
    const isLatest = outdate();
    const made = await post("/examples", { title: button.textContent });
    if (!isLatest()) return;
    sets.forEach((set, position) => set.reset(made[position]));
    await compare();
  });
}
const earlier = JSON.parse(holder.dataset.sets);
while (sets.length < Math.max(2, earlier.length)) new ImageSet(earlier[sets.length]);
