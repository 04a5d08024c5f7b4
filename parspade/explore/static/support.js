// What the store's supports count: customers, or occurrences, of which there are no shares.

export let countsOccurrences = false;

export const supportNoun = () => (countsOccurrences ? "occurrence" : "customer");

export function setCounting({ occurrences }) {
  countsOccurrences = occurrences;
  document.body.classList.toggle("occurrences", occurrences);
  document.getElementById("min-support").title = occurrences ? "A count" : "A count, or a share such as 2%";
}
