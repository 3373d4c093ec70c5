-- Installed by colorops. `colorops plugins uninstall darktable` removes it.
-- Exports the selected photos, runs colorops on them, and imports the results beside their originals.
local dt = require "darktable"

local COMMAND = "@COMMAND@"
local IS_WINDOWS = dt.configuration.running_os == "windows"
local IS_FLATPAK = os.getenv("FLATPAK_ID") ~= nil
local GUI_TIMEOUT_MS, GUI_DELAY_MS = 60000, 2000

local JOBS = {
-- @JOBS@
}

local function quote_argument(text)
  if IS_WINDOWS then return '"' .. text:gsub("%%", '"^%%"') .. '"' end
  return "'" .. text:gsub("'", "'\\''") .. "'"
end

local function execute_command(line)
  -- cmd.exe strips one pair of quotes from around a line.
  return dt.control.execute(IS_WINDOWS and '"' .. line .. '"' or line) == 0
end

local function read_file(path)
  local file = io.open(path, "rb")
  if not file then return "" end
  local text = file:read("a")
  file:close()
  return text
end

local function show_message(message)
  dt.print_log(message)
  dt.print(message)
end

-- Returns the exported file of each image.
local function export_images(images, directory, progress)
  local tiff, files, used_names = dt.new_format("tiff"), {}, {}
  tiff.bpp, tiff.max_width, tiff.max_height = 16, 0, 0
  for index, image in ipairs(images) do
    local name = image.filename:gsub("%.[^.]*$", "")
    while used_names[name:lower()] do name = name .. "_" .. index end
    used_names[name:lower()] = true
    files[index] = directory .. "/" .. name .. ".tif"
    -- The return value differs between versions; colorops reports a missing file.
    tiff:write_image(image, files[index], false)
    progress.percent = 0.4 * index / #images
  end
  return files
end

-- Appends the fields of one `Photo`, as job.py defines it.
local function append_photo(request, image, exported_file)
  local original = image.path .. "/" .. image.filename
  table.insert(request, exported_file or original)
  table.insert(request, original)
  for _, name in ipairs { "title", "description", "creator", "publisher", "rights", "rating", "latitude", "longitude" } do
    local has_field, value = pcall(function() return image[name] end)
    table.insert(request, has_field and value and tostring(value) or "")
  end
  local tags = {}
  for index, tag in ipairs(dt.tags.get_tags(image)) do tags[index] = tag.name end
  table.insert(request, table.concat(tags, "\n"))
end

-- Names and captions are passed in a file, so that no shell interprets them. Returns whether the job succeeded.
local function execute_job(job, chosen_file, images, directory, progress)
  local exported_files = job.needs_raw_input and {} or export_images(images, directory, progress)
  local request = { job.command, job.file_flag, job.file_flag ~= "" and chosen_file or "" }
  for index, image in ipairs(images) do append_photo(request, image, exported_files[index]) end
  local file = assert(io.open(directory .. "/request", "wb"))
  file:write(table.concat(request, "\0"))
  file:close()

  local log, succeeded = directory .. "/log", nil
  local command = (IS_FLATPAK and "flatpak-spawn --host " or "") .. quote_argument(COMMAND)
  dt.control.dispatch(function()
    succeeded = execute_command(
      command .. " plugins darktable-job " .. quote_argument(directory) .. " > " .. quote_argument(log) .. " 2>&1")
  end)
  while succeeded == nil do
    dt.control.sleep(50)
    local done, total = ("\n" .. read_file(log)):match(".*\n%[(%d+)/(%d+)%]")
    if done then progress.percent = 0.4 + 0.6 * done / total end
  end
  return succeeded
end

local function import_results(images, directory)
  local imported = {}
  for index, path in read_file(directory .. "/results"):gmatch("(%d+)\0([^\0]+)\0") do
    local result = dt.database.import(path)
    result:group_with(images[tonumber(index)])
    table.insert(imported, result)
  end
  return imported
end

local function extract_errors(log)
  local lines = {}
  for line in log:gmatch("[^\r\n]+") do
    if line:match("^Failed: ") or line:match("^Error: ") then table.insert(lines, line) end
  end
  return #lines > 0 and table.concat(lines, "\n", 1, math.min(#lines, 5)) or log:sub(-400)
end

local colorops = { jobs = JOBS }

-- Runs the job named `command` on `images`. Returns the imported results and the message shown to the user.
function colorops.run(command, chosen_file, images)
  local job
  for _, candidate in ipairs(JOBS) do
    if candidate.command == command then job = candidate end
  end
  local imported, message = {}, nil
  -- A Flatpak's /tmp is private, but its cache directory has the same path outside the sandbox.
  local parent = IS_FLATPAK and dt.configuration.cache_dir or dt.configuration.tmp_dir
  local directory = ("%s/colorops-%d-%d"):format(parent, os.time(), math.random(1 << 30))
  if #images == 0 then
    message = "select some photos first"
  elseif job.is_file_required and (chosen_file or "") == "" then
    message = "choose a reference photo or look first"
  elseif not execute_command((IS_WINDOWS and "mkdir " or "mkdir -m 700 ") .. quote_argument(directory)) then
    message = "cannot create the directory " .. directory
  else
    local progress = dt.gui.create_job("colorops: " .. job.label, true)
    local completed, lua_error = pcall(function()
      local succeeded = execute_job(job, chosen_file, images, directory, progress)
      imported = import_results(images, directory)
      message = succeeded and ("%d imported"):format(#imported) or extract_errors(read_file(directory .. "/log"))
    end)
    message = completed and message or tostring(lua_error)
    progress.valid = false
    execute_command((IS_WINDOWS and "rmdir /s /q " or "rm -r ") .. quote_argument(directory))
  end
  show_message("colorops: " .. message)
  return imported, message
end

local function create_panel()
  local file_chooser = dt.new_widget("file_chooser_button") {
    title = "reference photo or look",
    tooltip = "the reference photo, or the look to apply",
  }
  -- A file chooser cannot be emptied, so a switch turns an optional file off.
  local file_switch = dt.new_widget("check_button") { label = "use the reference photo", value = true }
  local job_selector = dt.new_widget("combobox") {
    label = "job",
    changed_callback = function(self)
      local job = JOBS[self.selected]
      if not job then return end
      self.tooltip = job.summary
      file_chooser.sensitive = job.file_flag ~= ""
      file_switch.sensitive = job.file_flag ~= "" and not job.is_file_required
    end,
  }
  for index, job in ipairs(JOBS) do job_selector[index] = job.label end
  job_selector.selected = 1

  -- The button's action.
  function colorops.run_on_selection()
    local job = JOBS[job_selector.selected]
    local chosen_file = (job.is_file_required or file_switch.value) and file_chooser.value or nil
    return colorops.run(job.command, chosen_file, dt.gui.selection())
  end
  colorops.job_selector, colorops.file_chooser, colorops.file_switch = job_selector, file_chooser, file_switch

  return dt.new_widget("box") {
    orientation = "vertical",
    job_selector,
    file_chooser,
    file_switch,
    dt.new_widget("button") { label = "run on the selected photos", clicked_callback = function() colorops.run_on_selection() end },
  }
end

-- A module can be added only while the lighttable is shown.
local is_registered = false
local function register_module()
  if is_registered or dt.gui.current_view().id ~= "lighttable" then return end
  is_registered = true
  dt.register_lib("colorops", "colorops", true, false,
    { [dt.gui.views.lighttable] = { "DT_UI_CONTAINER_PANEL_RIGHT_CENTER", 100 } }, create_panel())
end

-- Any GTK call before darktable's main loop runs can deadlock it, including the creation of a widget.
-- From 5.6 on, the global `darktable_gui_safe` signals that moment. Earlier versions have no signal, and get a delay.
local function wait_for_gui()
  local major, minor = dt.configuration.version:match("(%d+)%.(%d+)")
  local version = (tonumber(major) or 0) * 100 + (tonumber(minor) or 0)
  local has_signal = version >= 506 or rawget(_G, "darktable_gui_safe") ~= nil
  for _ = 1, (has_signal and GUI_TIMEOUT_MS or GUI_DELAY_MS) // 100 do
    if rawget(_G, "darktable_gui_safe") then return end
    dt.control.sleep(100)
  end
end

if dt.configuration.has_gui then
  dt.control.dispatch(function()
    wait_for_gui()
    dt.register_event("colorops", "view-changed", register_module)
    register_module()
  end)
end

return colorops
