// A participant's turn. What is typed or ticked is kept in the browser until it is sent, so a reload loses nothing.
import { post } from "./requests.js";

const form = document.querySelector("#turn");
if (form) {
  const draft = form.dataset.draft;
  const entered = () => Object.fromEntries(new FormData(form));
  for (const [name, value] of Object.entries(JSON.parse(localStorage.getItem(draft) ?? "{}"))) {
    form.elements[name].value = value;
  }
  form.addEventListener("input", () => localStorage.setItem(draft, JSON.stringify(entered())));
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const ratings = [...form.querySelectorAll(".rating")].map((card) => {
      const [matches, rating] = card.querySelectorAll(":checked");
      return [matches.value === "Yes", Number(rating.value)];
    });
    await post(form.action, ratings.length ? ratings : entered());
    localStorage.removeItem(draft);
    if (ratings.length) scrollTo(0, 0);
    location.reload();
  });
}
