import { NotebookPanel } from '@jupyterlab/notebook';

const FROM = 'jupyter_llm_from';
const TAG = 'skip-execution';
// With two signs it is still a comment once the whole cell is uncommented.
const HEADING = '# # Not accepted yet. To accept this code, uncomment it.';
// IPython ends a line at each of these.
const LINE_END = /\r\n|[\n-\r\x1c-\x1e\x85\u2028\u2029]/;

/** An earlier release put a model's code in a cell, and only marked that as held. No kernel runs a comment. */
export function commentOutHeldCells({ model }: NotebookPanel): void {
  for (const cell of model?.cells ?? []) {
    const tags = (cell.getMetadata('tags') ?? []) as string[];
    if (cell.type === 'code' && cell.getMetadata(FROM) && tags.includes(TAG)) {
      const lines = cell.sharedModel.getSource().split(LINE_END);
      cell.sharedModel.setSource([HEADING, ...lines].join('\n# '));
      const others = tags.filter(tag => tag !== TAG);
      cell.setMetadata('tags', others.length ? others : undefined);
      cell.deleteMetadata(FROM);
      cell.deleteMetadata('jupyter_llm_code');
    }
  }
}
