// The Inspect page: what is dropped is sent and inspected at once.
import { runJob, supersede } from "./explore.js";
import { say } from "./requests.js";
import { listenForFiles, send } from "./uploading.js";

listenForFiles(document.querySelector("#data"), async (dropped) => {
  const isLatest = supersede();
  const { name, files } = await dropped;
  if (!files.length) throw new Error("There is no file in that. Drop a folder or a zip.");
  const uploads = {};
  for (const [sent, [path, file]] of files.entries()) {
    const report = (_, done, total) => isLatest() && say(`Sending ${name}`, { done: sent + (done / total || 0), total: files.length });
    await send(uploads, path, file, report, { unread: true });
    if (!isLatest()) return;
  }
  await runJob("/inspections", { uploads: uploads.id, name }, isLatest);
});
