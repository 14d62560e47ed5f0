import { NotebookPanel } from '@jupyterlab/notebook';

/** New cells below the active one, with the cursor at the end of the last. They are not run. */
export async function insertCells(
  panel: NotebookPanel,
  sources: string[]
): Promise<void> {
  const notebook = panel.content;
  const index = notebook.activeCellIndex + 1;
  const cells = sources.map(source => ({ cell_type: 'code', source }));
  notebook.model?.sharedModel.insertCells(index, cells);
  notebook.activeCellIndex = index + sources.length - 1;
  await notebook.activeCell?.ready;
  notebook.mode = 'edit';
  const editor = notebook.activeCell?.editor;
  const end = editor?.getPositionAt(sources[sources.length - 1].length);
  if (end) {
    editor?.setCursorPosition(end);
  }
}
