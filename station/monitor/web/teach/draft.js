// A draft as the page holds it. Every edit is saved at once, in order, so leaving a page loses nothing.

import { change, get } from "../api.js";

let saving = Promise.resolve();

export const ROLES = [["good", "Good"], ["vouched", "Vouched"], ["bad", "Known bad"], ["dropped", "Dropped"]];
export const isGood = (role) => role === "good" || role === "vouched";

export async function openDraft(url) {
  const draft = {
    url,
    imageUrl: (name, size = "images") => `${url}/${size}/${encodeURIComponent(name)}`,
    goodCount: () => Object.values(draft.roles).filter(isGood).length,
    save() {
      const { name, reference, components, false_reject_rate, roles, placed } = draft;
      const edits = { name, reference, components, false_reject_rate, roles, placed };
      const saved = saving.then(() => change("PUT", url, edits))
        .catch((error) => Promise.reject(new Error(`The change is not saved. ${error.message}`)));
      saving = saved.catch(() => {});
      return saved;
    },
    async reload() {
      await saving;
      return Object.assign(draft, await get(url));
    },
    async post(path, body) {
      await saving;
      return change("POST", `${url}/${path}`, body);
    },
  };
  return draft.reload();
}
