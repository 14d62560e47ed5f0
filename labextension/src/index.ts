import {
  ILayoutRestorer,
  JupyterFrontEnd,
  JupyterFrontEndPlugin
} from '@jupyterlab/application';
import { ICommandPalette, Notification } from '@jupyterlab/apputils';
import {
  EditorExtensionRegistry,
  IEditorExtensionRegistry
} from '@jupyterlab/codemirror';
import { INotebookTracker, NotebookPanel } from '@jupyterlab/notebook';
import { IStatusBar } from '@jupyterlab/statusbar';
import { ActiveNotebook } from './model';
import { proseCells } from './prose';
import { Sidebar } from './sidebar';
import { ModelStatus } from './status';

const OPEN = 'jupyter-llm:open';
const INSERT_CELL = 'jupyter-llm:insert-cell';
const INSERT_CODE = 'jupyter-llm:insert-code';

async function insertCell(panel: NotebookPanel, source: string): Promise<void> {
  const notebook = panel.content;
  const index = notebook.activeCellIndex + 1;
  notebook.model?.sharedModel.insertCell(index, { cell_type: 'code', source });
  notebook.activeCellIndex = index;
  await notebook.activeCell?.ready;
  notebook.mode = 'edit';
  const editor = notebook.activeCell?.editor;
  const end = editor?.getPositionAt(source.length);
  if (end) {
    editor?.setCursorPosition(end);
  }
}

function addCommands(app: JupyterFrontEnd, active: ActiveNotebook): void {
  const isEnabled = () => active.notebook !== null;
  app.commands.addCommand(INSERT_CELL, {
    label: 'Insert an %%llm Cell',
    isEnabled,
    execute: () => active.notebook && insertCell(active.notebook, '%%llm\n')
  });
  app.commands.addCommand(INSERT_CODE, {
    label: 'Insert the Language Model Settings as Code',
    isEnabled,
    execute: async () => {
      const { link, notebook } = active;
      const code = await link?.code();
      if (code && notebook) {
        await insertCell(notebook, code);
      } else {
        Notification.info('jupyter-llm is not loaded in this kernel yet.', {
          autoClose: 4000
        });
      }
    }
  });
}

const panel: JupyterFrontEndPlugin<void> = {
  id: 'jupyter-llm:panel',
  description: "Shows the active notebook's language model panel.",
  autoStart: true,
  requires: [INotebookTracker],
  optional: [ICommandPalette, ILayoutRestorer, IStatusBar],
  activate: (
    app: JupyterFrontEnd,
    tracker: INotebookTracker,
    palette: ICommandPalette | null,
    restorer: ILayoutRestorer | null,
    statusBar: IStatusBar | null
  ) => {
    const active = new ActiveNotebook(tracker);
    const sidebar = new Sidebar(active);
    const open = () => app.shell.activateById(sidebar.id);
    app.shell.add(sidebar, 'left', { rank: 550 });
    restorer?.add(sidebar, sidebar.id);
    app.commands.addCommand(OPEN, {
      label: 'Open the Language Model Panel',
      execute: open
    });
    addCommands(app, active);
    for (const command of [OPEN, INSERT_CELL, INSERT_CODE]) {
      palette?.addItem({ command, category: 'Language Model' });
    }
    statusBar?.registerStatusItem(panel.id, {
      item: new ModelStatus(active, open),
      align: 'left',
      rank: 5,
      isActive: () => !!active.link?.models.length,
      activeStateChanged: active.changed
    });
  }
};

const highlighting: JupyterFrontEndPlugin<void> = {
  id: 'jupyter-llm:highlighting',
  description: 'Shows %%llm cells as prose.',
  autoStart: true,
  requires: [IEditorExtensionRegistry],
  activate: (_app: JupyterFrontEnd, editors: IEditorExtensionRegistry) => {
    editors.addExtension({
      name: highlighting.id,
      factory: ({ inline, model }) =>
        inline
          ? EditorExtensionRegistry.createImmutableExtension(
              proseCells(model.sharedModel.getSource())
            )
          : null
    });
  }
};

export default [panel, highlighting];
