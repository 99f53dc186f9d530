// The whole receipt's section on a job's merges.

import { h } from "./dom.js";
import { at, badge, code, link, text, time, unknown } from "./facts.js";
import { facts, section } from "./parts.js";

/** @import {Json} from "./verifier/json.js" */
/** @import {Verdict} from "./verifier/verify.js" */

/** @param {Verdict} verdict */
export function merges({ kind, records: [, ...links] }) {
  if (links.length === 0)
    return section(
      "Merge",
      h(
        "p",
        { class: "quiet" },
        kind === "bundle" ? "The bundle holds no merge of this job." : "A record alone doesn't tell; its bundle holds any merge.",
      ),
    );
  return section(
    "Merge",
    links.flatMap(({ doc, seq }) => {
      const matches = at(doc, "head_matches");
      return [
        h(
          "p",
          { class: "outcome" },
          matches === true
            ? [badge("good", "merged"), " This job was merged."]
            : matches === false
              ? [badge("warn", "changed"), " Somebody pushed after this job, so what was merged is not its work alone."]
              : [badge("warn", "unknown"), " The pull request was merged. Whether it held this job's work is unknown."],
        ),
        facts({
          "Pull request": [link(at(doc, "pr_url")), " into ", text(at(doc, "base_ref"))],
          "Merged by": [text(at(doc, "approved_by")), " at ", time(at(doc, "merged_at"))],
          "Approved by": approvals(doc),
          "Merged head": code(at(doc, "merged_head")),
          "Merge commit": code(at(doc, "merge_commit")),
          Link: `seq ${seq}, as a holder of the org's webhook secret reported it`,
        }),
      ];
    }),
  );
}

/** @param {Json} merge */
function approvals(merge) {
  const reviews = at(merge, "reviews");
  if (!Array.isArray(reviews)) return unknown();
  return reviews.length === 0
    ? "nobody"
    : reviews.map((review) => {
        const [commit, head] = [at(review, "commit"), at(merge, "merged_head")];
        return h(
          "div",
          {},
          text(at(review, "by")),
          " at ",
          time(at(review, "at")),
          " ",
          (!commit || commit !== head) && badge("warn", commit && head ? "of another commit" : "commit unknown"),
        );
      });
}
